{{- if include "unstale.unlessFalse" (.Values.serviceAccount).create }}
# The functions run as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "unstale.account" (list . "functions") }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "annotations" (.Values.serviceAccount).annotations) | nindent 2 }}
{{- end }}
