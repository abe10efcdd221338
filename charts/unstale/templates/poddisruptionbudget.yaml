{{- if and .Values.podDisruptionBudget.enabled (eq .Values.layout "standalone") }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "unstale.selector" (list . "functions") | nindent 6 }}
  {{- if hasKey .Values.podDisruptionBudget "minAvailable" }}
  minAvailable: {{ .Values.podDisruptionBudget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  {{- end }}
{{- end }}
