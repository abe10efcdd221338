apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-secrets}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
