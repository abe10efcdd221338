# `make chart` writes this file from charts/unstale.
# Each object goes to the EventBus whole, old and new, with any password in it. No setting of Argo strips the data.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-openshift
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
    proxies:
      namespace: ""
      group: config.openshift.io
      version: v1
      resource: proxies
      eventTypes: [ADD, UPDATE, DELETE]
    infrastructures:
      namespace: ""
      group: config.openshift.io
      version: v1
      resource: infrastructures
      eventTypes: [ADD, UPDATE, DELETE]
    networks:
      namespace: ""
      group: config.openshift.io
      version: v1
      resource: networks
      eventTypes: [ADD, UPDATE, DELETE]
    machineconfigpools:
      namespace: ""
      group: machineconfiguration.openshift.io
      version: v1
      resource: machineconfigpools
      eventTypes: [ADD, UPDATE, DELETE]
    machineconfigs:
      namespace: ""
      group: machineconfiguration.openshift.io
      version: v1
      resource: machineconfigs
      eventTypes: [ADD, UPDATE, DELETE]
    deploymentconfigs:
      namespace: ""
      group: apps.openshift.io
      version: v1
      resource: deploymentconfigs
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-openshift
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
    - {name: proxies, eventSourceName: unstale-openshift, eventName: proxies}
    - {name: infrastructures, eventSourceName: unstale-openshift, eventName: infrastructures}
    - {name: networks, eventSourceName: unstale-openshift, eventName: networks}
    - {name: machineconfigpools, eventSourceName: unstale-openshift, eventName: machineconfigpools}
    - {name: machineconfigs, eventSourceName: unstale-openshift, eventName: machineconfigs}
    - {name: deploymentconfigs, eventSourceName: unstale-openshift, eventName: deploymentconfigs}
  # Each dependency has its own trigger, since one that names an absent dependency crashes the Sensor.
  # Argo retries only with all three of atLeastOnce, retryStrategy and policy.
  # The payload is a reference only. A deletion that Argo notices late has its object under body.Obj.
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: proxies
        conditions: proxies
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
            - {dest: ce-id, src: {dependencyName: proxies, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: proxies, value: config.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: proxies, value: Proxy}}
            - {dest: name, src: {dependencyName: proxies, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: infrastructures
        conditions: infrastructures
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
            - {dest: ce-id, src: {dependencyName: infrastructures, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: infrastructures, value: config.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: infrastructures, value: Infrastructure}}
            - {dest: name, src: {dependencyName: infrastructures, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: networks
        conditions: networks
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
            - {dest: ce-id, src: {dependencyName: networks, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: networks, value: config.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: networks, value: Network}}
            - {dest: name, src: {dependencyName: networks, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: machineconfigpools
        conditions: machineconfigpools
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
            - {dest: ce-id, src: {dependencyName: machineconfigpools, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: machineconfigpools, value: machineconfiguration.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: machineconfigpools, value: MachineConfigPool}}
            - {dest: name, src: {dependencyName: machineconfigpools, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: machineconfigs
        conditions: machineconfigs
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
            - {dest: ce-id, src: {dependencyName: machineconfigs, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: machineconfigs, value: machineconfiguration.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: machineconfigs, value: MachineConfig}}
            - {dest: name, src: {dependencyName: machineconfigs, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: deploymentconfigs
        conditions: deploymentconfigs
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
            - {dest: ce-id, src: {dependencyName: deploymentconfigs, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: deploymentconfigs, value: apps.openshift.io/v1}}
            - {dest: kind, src: {dependencyName: deploymentconfigs, value: DeploymentConfig}}
            - {dest: namespace, src: {dependencyName: deploymentconfigs, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: deploymentconfigs, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
