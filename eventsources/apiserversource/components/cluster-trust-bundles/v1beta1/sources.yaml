apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-cluster-trust-bundles
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: certificates.k8s.io/v1beta1, kind: ClusterTrustBundle}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
