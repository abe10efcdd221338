{{- if .Values.monitoring.enabled }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $runbooks := .Values.monitoring.runbookUrl | default "docs/operate/runbooks.md" }}
{{- range $alerts.groups }}
  {{- range .rules }}{{ $_ := set .annotations "runbook_url" (printf "%s#%s" $runbooks (lower .alert)) }}{{ end }}
{{- end }}
# All after `spec:` is a plain Prometheus rules file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
