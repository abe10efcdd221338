{{- if eq .Values.layout "knative" }}
# A reply goes back into the Broker. Neither Trigger matches dev.unstale.report or the two types that
# are answered with it, so no report comes back to us.
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: {{ include "unstale.fullname" . }}-changes
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  broker: {{ include "unstale.fullname" . }}
  filters:
    - any:
        - exact: {type: dev.unstale.changed}
        - prefix: {type: dev.knative.apiserver.}
    # Scaling to zero changes our own Deployment, and that event would wake us again.
    - not:
        all:
          - exact: {namespace: {{ quote .Release.Namespace }}}
          - exact: {kind: Deployment}
          - prefix: {name: {{ include "unstale.fullname" . }}-}
          - suffix: {name: -deployment}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: {{ include "unstale.fullname" . }}}
  delivery:
    # The waits add up to 31 s. While they last, an ApiServerSource sends nothing else of that kind.
    retry: 5
    backoffPolicy: exponential
    backoffDelay: PT1S
    # The Service's timeoutSeconds and a cold start.
    timeout: PT90S
{{- end }}
