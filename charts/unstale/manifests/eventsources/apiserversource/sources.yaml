# Always Reference mode: Resource mode would send every Secret's data through the Broker.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-core
  namespace: unstale-system
spec:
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
# A source with a namespaceSelector is restarted whenever a namespace is created, and could miss that
# very event. Cluster-scoped kinds need no selector, so they have sources without one.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-namespaces
  namespace: unstale-system
spec:
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: v1, kind: Namespace}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
