# `make chart` writes this file from charts/unstale.
# Each object goes to the EventBus whole, old and new, with any password in it. No setting of Argo strips the data.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-hypershift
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
    hostedclusters:
      namespace: ""
      group: hypershift.openshift.io
      version: v1beta1
      resource: hostedclusters
      eventTypes: [ADD, UPDATE, DELETE]
    nodepools:
      namespace: ""
      group: hypershift.openshift.io
      version: v1beta1
      resource: nodepools
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-hypershift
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
    - {name: hostedclusters, eventSourceName: unstale-hypershift, eventName: hostedclusters}
    - {name: nodepools, eventSourceName: unstale-hypershift, eventName: nodepools}
  # Each dependency has its own trigger, since one that names an absent dependency crashes the Sensor.
  # Argo retries only with all three of atLeastOnce, retryStrategy and policy.
  # The payload is a reference only. A deletion that Argo notices late has its object under body.Obj.
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: hostedclusters
        conditions: hostedclusters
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
            - {dest: ce-id, src: {dependencyName: hostedclusters, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: hostedclusters, value: hypershift.openshift.io/v1beta1}}
            - {dest: kind, src: {dependencyName: hostedclusters, value: HostedCluster}}
            - {dest: namespace, src: {dependencyName: hostedclusters, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: hostedclusters, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: nodepools
        conditions: nodepools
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
            - {dest: ce-id, src: {dependencyName: nodepools, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: nodepools, value: hypershift.openshift.io/v1beta1}}
            - {dest: kind, src: {dependencyName: nodepools, value: NodePool}}
            - {dest: namespace, src: {dependencyName: nodepools, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: nodepools, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
