{{- if and (include "unstale.clusterRoles" .) .Values.crds.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "unstale.fullname" . }}-heartbeat
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "unstale.fullname" . }}-heartbeat}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
{{- end }}
