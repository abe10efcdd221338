# `make chart` writes this file from charts/unstale.
# This schedule bounds how long a lost event, or a Secret that is not watched, leaves anything stale.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-sweep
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
  calendar:
    sweep: {schedule: "*/10 * * * *"}
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-sweep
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
    - {name: sweep, eventSourceName: unstale-sweep, eventName: sweep}
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 9, duration: 2s, factor: 1}
      policy: {status: {allow: [200, 204]}}
      template:
        name: sweep
        conditions: sweep
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          # The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
          headers:
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.knative.sources.ping
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: sweep, contextKey: id}}
          payload:
            - {dest: eventTime, src: {dependencyName: sweep, dataKey: eventTime}}
