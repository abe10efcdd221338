apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-proxy-crd
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: unstale.dev/v1, kind: Proxy}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
