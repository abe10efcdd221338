# `make chart` writes this file from charts/unstale.
# Each object goes to the EventBus whole, old and new, with any password in it. No setting of Argo strips the data.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-core
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  eventBusName: unstale
  template:
    serviceAccountName: unstale-argo
    securityContext: {runAsNonRoot: true, runAsUser: 9731, fsGroup: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  resource:
    namespaces:
      namespace: ""
      group: ""
      version: v1
      resource: namespaces
      eventTypes: [ADD, UPDATE, DELETE]
    configmaps:
      namespace: ""
      group: ""
      version: v1
      resource: configmaps
      eventTypes: [ADD, UPDATE, DELETE]
    serviceaccounts:
      namespace: ""
      group: ""
      version: v1
      resource: serviceaccounts
      eventTypes: [ADD, UPDATE, DELETE]
    deployments:
      namespace: ""
      group: apps
      version: v1
      resource: deployments
      eventTypes: [ADD, UPDATE, DELETE]
      # On Knative, scaling to zero changes our own Deployment, and that event would wake us again.
      filter:
        labels: [{key: serving.knative.dev/service, operation: "!=", value: unstale}]
    statefulsets:
      namespace: ""
      group: apps
      version: v1
      resource: statefulsets
      eventTypes: [ADD, UPDATE, DELETE]
    daemonsets:
      namespace: ""
      group: apps
      version: v1
      resource: daemonsets
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-core
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  eventBusName: unstale
  template:
    securityContext: {runAsNonRoot: true, runAsUser: 9731, fsGroup: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  dependencies:
    - {name: namespaces, eventSourceName: unstale-core, eventName: namespaces}
    - {name: configmaps, eventSourceName: unstale-core, eventName: configmaps}
    - {name: serviceaccounts, eventSourceName: unstale-core, eventName: serviceaccounts}
    - {name: deployments, eventSourceName: unstale-core, eventName: deployments}
    - {name: statefulsets, eventSourceName: unstale-core, eventName: statefulsets}
    - {name: daemonsets, eventSourceName: unstale-core, eventName: daemonsets}
  # Each dependency has its own trigger, since one that names an absent dependency crashes the Sensor.
  # Argo retries only with all three of atLeastOnce, retryStrategy and policy.
  # The payload is a reference only. A deletion that Argo notices late has its object under body.Obj.
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: namespaces
        conditions: namespaces
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: namespaces, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: namespaces, value: v1}}
            - {dest: kind, src: {dependencyName: namespaces, value: Namespace}}
            - {dest: name, src: {dependencyName: namespaces, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: configmaps
        conditions: configmaps
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: configmaps, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: configmaps, value: v1}}
            - {dest: kind, src: {dependencyName: configmaps, value: ConfigMap}}
            - {dest: namespace, src: {dependencyName: configmaps, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: configmaps, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: serviceaccounts
        conditions: serviceaccounts
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: serviceaccounts, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: serviceaccounts, value: v1}}
            - {dest: kind, src: {dependencyName: serviceaccounts, value: ServiceAccount}}
            - {dest: namespace, src: {dependencyName: serviceaccounts, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: serviceaccounts, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: deployments
        conditions: deployments
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: deployments, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: deployments, value: apps/v1}}
            - {dest: kind, src: {dependencyName: deployments, value: Deployment}}
            - {dest: namespace, src: {dependencyName: deployments, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: deployments, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: statefulsets
        conditions: statefulsets
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: statefulsets, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: statefulsets, value: apps/v1}}
            - {dest: kind, src: {dependencyName: statefulsets, value: StatefulSet}}
            - {dest: namespace, src: {dependencyName: statefulsets, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: statefulsets, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: daemonsets
        conditions: daemonsets
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: daemonsets, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: daemonsets, value: apps/v1}}
            - {dest: kind, src: {dependencyName: daemonsets, value: DaemonSet}}
            - {dest: namespace, src: {dependencyName: daemonsets, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: daemonsets, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
