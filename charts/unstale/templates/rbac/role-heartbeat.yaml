{{- if and (include "unstale.clusterRoles" .) .Values.crds.enabled }}
# This ConfigMap holds only the time of the last sweep, by which a report's reader knows that it is still true.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "unstale.fullname" . }}-heartbeat
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [unstale-ledger-heartbeat]
    verbs: [get]
  # In a Role this means the home Namespace alone, which shows whether everything is paused.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
{{- end }}
