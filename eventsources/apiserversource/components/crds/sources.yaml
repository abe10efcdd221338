apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-crds
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: unstale.dev/v1, kind: Derivation}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
