# `make chart` writes this file from charts/unstale.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-cluster-trust-bundles
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: certificates.k8s.io/v1beta1, kind: ClusterTrustBundle}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
