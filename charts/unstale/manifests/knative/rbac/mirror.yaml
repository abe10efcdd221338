# mirror: creates, repairs and prunes copies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-mirror
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-mirror
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-mirror}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
