# Before Kubernetes 1.37 the version is v1beta1, where the feature gate is on.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-cluster-trust-bundles
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: certificates.k8s.io/v1, kind: ClusterTrustBundle}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
