{{- if include "unstale.unlessFalse" ((.Values.watch).serviceAccount).create }}
# The event source runs as this account, which only reads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "unstale.account" (list . "watch") }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "annotations" ((.Values.watch).serviceAccount).annotations) | nindent 2 }}
{{- end }}
