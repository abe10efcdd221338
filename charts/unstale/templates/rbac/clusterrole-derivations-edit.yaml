{{- if and (include "unstale.clusterRoles" .) .Values.crds.enabled }}
{{- $labels := dict "rbac.authorization.k8s.io/aggregate-to-admin" "true" "rbac.authorization.k8s.io/aggregate-to-edit" "true" }}
# Creating a Derivation equals reading and writing the namespace's Secrets, which admin and edit already may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "unstale.fullname" . }}-derivations-edit
  {{- include "unstale.metadataWith" (dict "root" . "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
