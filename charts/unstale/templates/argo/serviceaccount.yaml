{{- if and (eq .Values.eventSource "argo") (include "unstale.unlessFalse" ((.Values.argo).serviceAccount).create) }}
# Argo has an account of its own, which cannot read Secrets unless that component is on.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "unstale.account" (list . "argo") }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "annotations" ((.Values.argo).serviceAccount).annotations) | nindent 2 }}
{{- end }}
