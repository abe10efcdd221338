apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-crds
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-crds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-crds}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
