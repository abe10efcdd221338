apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-argo-rollouts
  namespace: unstale-system
spec:
  eventBusName: unstale
  template:
    serviceAccountName: unstale-argo
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  resource:
    rollouts:
      namespace: ""
      group: argoproj.io
      version: v1alpha1
      resource: rollouts
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-argo-rollouts
  namespace: unstale-system
  labels: {app.kubernetes.io/name: unstale}
spec:
  eventBusName: unstale
  template:
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  dependencies:
    - {name: rollouts, eventSourceName: unstale-argo-rollouts, eventName: rollouts}
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: rollouts
        conditions: rollouts
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: rollouts, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: rollouts, value: argoproj.io/v1alpha1}}
            - {dest: kind, src: {dependencyName: rollouts, value: Rollout}}
            - {dest: namespace, src: {dependencyName: rollouts, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: rollouts, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
