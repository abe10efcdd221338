apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-secrets-store-csi
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: secrets-store.csi.x-k8s.io/v1, kind: SecretProviderClassPodStatus}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
