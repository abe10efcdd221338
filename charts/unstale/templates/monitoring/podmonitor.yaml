{{- if .Values.monitoring.enabled }}
# Pods are scraped directly: a scrape through the Knative Service would keep it from scaling to zero.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: {{ include "unstale.name" . }}}
  podMetricsEndpoints:
    # So that `namespace` stays that of the target that a series names.
    - port: http
      honorLabels: true
    # Knative's name for the container's port.
    - port: user-port
{{- end }}
