{{- if and (eq .Values.layout "knative") (eq .Values.eventSource "watch") }}
# Knative gives the container K_SINK, K_CE_OVERRIDES and, if the Broker has TLS, K_CA_CERTS or a trust bundle.
apiVersion: sources.knative.dev/v1
kind: ContainerSource
metadata:
  name: {{ include "unstale.fullname" . }}-watch
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" (dict "app.kubernetes.io/component" "watch")) | nindent 2 }}
spec:
  sink:
    {{- include "unstale.broker" . | nindent 4 }}
  # Each sweep keeps a pod of the functions up for a minute. Two intervals still fit the 30 minutes that a report is valid.
  template:
    {{- include "unstale.watchPod" (list . (list (dict "name" "UNSTALE_SWEEP_INTERVAL" "value" "14m"))) | nindent 4 }}
{{- end }}
