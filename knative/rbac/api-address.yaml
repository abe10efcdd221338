# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-api-address
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For proxy, kubeconfig.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-api-address
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-api-address}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
