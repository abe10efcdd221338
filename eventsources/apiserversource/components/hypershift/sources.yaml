# `make chart` writes this file from charts/unstale.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-hypershift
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
    - {apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster}
    - {apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
