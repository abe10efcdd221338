# An ApiServerSource loses events, so this schedule bounds how long anything stays stale.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: unstale-sweep
  namespace: unstale-system
spec:
  schedule: "*/10 * * * *"
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
