{{- /* The alerts rest on the metrics of `unstale watch`, so with monitoring it also runs beside another event source. */}}
{{- $sends := eq .Values.eventSource "watch" }}
{{- if ternary (eq .Values.layout "standalone") .Values.monitoring.enabled $sends }}
{{- $env := dict "name" "UNSTALE_METRICS_ONLY" "value" "true" }}
{{- if $sends }}{{ $env = dict "name" "K_SINK" "value" (printf "http://%s/" (include "unstale.fullname" .)) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "unstale.fullname" . }}-watch
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" (dict "app.kubernetes.io/component" "watch")) | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "unstale.selector" (list . "watch") | nindent 6 }}
  template:
    {{- include "unstale.watchPod" (list . (list $env)) | nindent 4 }}
{{- end }}
