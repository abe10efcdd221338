# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-run-on-change
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For rollout.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [patch]
  # For rollout.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-run-on-change
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-run-on-change}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
