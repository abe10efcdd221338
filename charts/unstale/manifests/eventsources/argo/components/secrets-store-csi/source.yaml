apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-secrets-store-csi
  namespace: unstale-system
spec:
  eventBusName: unstale
  template:
    serviceAccountName: unstale-argo
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  resource:
    mounts:
      namespace: ""
      group: secrets-store.csi.x-k8s.io
      version: v1
      resource: secretproviderclasspodstatuses
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-secrets-store-csi
  namespace: unstale-system
  labels: {app.kubernetes.io/name: unstale}
spec:
  eventBusName: unstale
  template:
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  dependencies:
    - {name: mounts, eventSourceName: unstale-secrets-store-csi, eventName: mounts}
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: mounts
        conditions: mounts
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: mounts, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: mounts, value: secrets-store.csi.x-k8s.io/v1}}
            - {dest: kind, src: {dependencyName: mounts, value: SecretProviderClassPodStatus}}
            - {dest: namespace, src: {dependencyName: mounts, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: mounts, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
