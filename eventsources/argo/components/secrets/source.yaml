# `make chart` writes this file from charts/unstale.
# Each object goes to the EventBus whole, old and new, with any password in it. No setting of Argo strips the data.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-secrets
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
    secrets:
      namespace: ""
      group: ""
      version: v1
      resource: secrets
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-secrets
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
    - {name: secrets, eventSourceName: unstale-secrets, eventName: secrets}
  # Each dependency has its own trigger, since one that names an absent dependency crashes the Sensor.
  # Argo retries only with all three of atLeastOnce, retryStrategy and policy.
  # The payload is a reference only. A deletion that Argo notices late has its object under body.Obj.
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: secrets
        conditions: secrets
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
            - {dest: ce-id, src: {dependencyName: secrets, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: secrets, value: v1}}
            - {dest: kind, src: {dependencyName: secrets, value: Secret}}
            - {dest: namespace, src: {dependencyName: secrets, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: secrets, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
