{{- if eq .Values.eventSource "apiserversource" }}
# An ApiServerSource loses events, so this schedule bounds how long anything stays stale.
apiVersion: sources.knative.dev/v1
kind: PingSource
metadata:
  name: {{ include "unstale.fullname" . }}-sweep
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  schedule: "*/10 * * * *"
  sink:
    {{- include "unstale.broker" . | nindent 4 }}
{{- end }}
