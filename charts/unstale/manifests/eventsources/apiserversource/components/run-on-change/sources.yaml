apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-run-on-change
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: batch/v1, kind: CronJob}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
