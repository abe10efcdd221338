# `make chart` writes this file from charts/unstale.
# The default Broker stores nothing, but it holds the sender until the Trigger has delivered or given up.
# `unstale watch` relies on that to send again, so do not make the channel asynchronous.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
---
# A reply goes back into the Broker. Neither Trigger matches dev.unstale.report or the two types that
# are answered with it, so no report comes back to us.
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: unstale-changes
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  broker: unstale
  filters:
    - any:
        - exact: {type: dev.unstale.changed}
        - prefix: {type: dev.knative.apiserver.}
    # Scaling to zero changes our own Deployment, and that event would wake us again.
    - not:
        all:
          - exact: {namespace: unstale-system}
          - exact: {kind: Deployment}
          - prefix: {name: unstale-}
          - suffix: {name: -deployment}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: unstale}
  delivery:
    # The waits add up to 31 s. While they last, an ApiServerSource sends nothing else of that kind.
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT1S
    # The Service's timeoutSeconds and a cold start.
    timeout: PT90S
---
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: unstale-sweeps
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  broker: unstale
  filters:
    - exact: {type: dev.knative.sources.ping}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: unstale}
  delivery:
    # A long sweep answers 503 and goes on at the next attempt. All attempts fit the channel's 15 minutes.
    retry: 8
    backoffPolicy: linear
    backoffDelay: PT2S
    timeout: PT90S
