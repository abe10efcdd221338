# `make chart` writes this file from charts/unstale.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-core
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
    - {apiVersion: v1, kind: ConfigMap}
    - {apiVersion: v1, kind: Secret}
    - {apiVersion: v1, kind: ServiceAccount}
    - {apiVersion: apps/v1, kind: Deployment}
    - {apiVersion: apps/v1, kind: StatefulSet}
    - {apiVersion: apps/v1, kind: DaemonSet}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-namespaces
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: v1, kind: Namespace}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
