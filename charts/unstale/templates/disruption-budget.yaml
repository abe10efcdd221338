{{- define "unstale.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: unstale
  namespace: {{ quote .Release.Namespace }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: unstale, app.kubernetes.io/component: functions}
  {{- if hasKey .Values.podDisruptionBudget "minAvailable" }}
  minAvailable: {{ .Values.podDisruptionBudget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  {{- end }}
{{- end -}}
{{- if and .Values.podDisruptionBudget.enabled (eq .Values.layout "standalone") -}}
  {{- include "unstale.print" (list . (include "unstale.budget" . | fromYaml)) -}}
{{- end }}
