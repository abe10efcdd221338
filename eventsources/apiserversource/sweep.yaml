# `make chart` writes this file from charts/unstale.
# An ApiServerSource loses events, so this schedule bounds how long anything stays stale.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: unstale-sweep
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  schedule: "*/10 * * * *"
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
