apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-argo-rollouts
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
