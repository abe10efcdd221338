apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-knative-services
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: serving.knative.dev/v1, kind: Service}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
