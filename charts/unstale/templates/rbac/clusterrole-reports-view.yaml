{{- if and (include "unstale.clusterRoles" .) .Values.crds.enabled }}
{{- $labels := dict "rbac.authorization.k8s.io/aggregate-to-admin" "true" "rbac.authorization.k8s.io/aggregate-to-edit" "true" "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
# Whoever may view a namespace may read its report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "unstale.fullname" . }}-reports-view
  {{- include "unstale.metadataWith" (dict "root" . "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, watch]
{{- end }}
