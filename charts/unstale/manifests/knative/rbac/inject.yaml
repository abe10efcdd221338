# trust and proxy: write keys into ConfigMaps and Secrets that exist and ask for them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-inject
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-inject
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-inject}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
