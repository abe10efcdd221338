{{- if .Values.monitoring.enabled }}
{{- $labels := merge (dict "grafana_dashboard" "1") (.Values.monitoring.labels | default dict) }}
# Grafana's sidecar loads this by its label.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "unstale.fullname" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" $labels) | nindent 2 }}
data:
  unstale.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
