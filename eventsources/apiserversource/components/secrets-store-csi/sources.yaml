# `make chart` writes this file from charts/unstale.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-secrets-store-csi
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: secrets-store.csi.x-k8s.io/v1, kind: SecretProviderClassPodStatus}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
