{{- if eq .Values.eventSource "argo" }}
# This schedule bounds how long a lost event, or a Secret that is not watched, leaves anything stale.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: {{ include "unstale.fullname" . }}-sweep
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  eventBusName: {{ include "unstale.fullname" . }}
  template:
    {{- include "unstale.argoPod" $ | nindent 4 }}
    container:
      {{- include "unstale.argoContainer" $ | nindent 6 }}
  calendar:
    sweep: {schedule: "*/10 * * * *"}
{{- end }}
