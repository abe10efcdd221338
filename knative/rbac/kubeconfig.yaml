# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-kubeconfig
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For kubeconfig.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
  # For kubeconfig.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, patch, create]
  # For kubeconfig.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-kubeconfig
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-kubeconfig}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
