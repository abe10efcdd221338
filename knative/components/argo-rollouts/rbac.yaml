# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-rollouts
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  # For rollout.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-rollouts
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-rollouts}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-argo-rollouts
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-argo-rollouts
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-argo-rollouts}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
