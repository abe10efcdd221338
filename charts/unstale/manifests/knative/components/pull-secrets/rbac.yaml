# mirror's pull-secret-for. RBAC cannot narrow this to imagePullSecrets: it allows any edit of any ServiceAccount.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-pull-secrets
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-pull-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-pull-secrets}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
