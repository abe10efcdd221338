# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-proxy-crd
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For proxy.
  - apiGroups: [unstale.dev]
    resources: [proxies]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-proxy-crd
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-proxy-crd}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-proxy-crd
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [unstale.dev]
    resources: [proxies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-proxy-crd
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-proxy-crd}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
