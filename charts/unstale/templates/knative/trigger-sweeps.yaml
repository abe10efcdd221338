{{- if eq .Values.layout "knative" }}
apiVersion: eventing.knative.dev/v1
kind: Trigger
metadata:
  name: {{ include "unstale.fullname" . }}-sweeps
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  broker: {{ include "unstale.fullname" . }}
  filters:
    - exact: {type: dev.knative.sources.ping}
  subscriber:
    ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: {{ include "unstale.fullname" . }}}
  delivery:
    # A long sweep answers 503 and goes on at the next attempt. All attempts fit the channel's 15 minutes.
    retry: 8
    backoffPolicy: linear
    backoffDelay: PT2S
    timeout: PT90S
{{- end }}
