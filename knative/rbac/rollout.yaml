# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-rollout
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For rollout.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list]
  # For rollout.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, patch]
  # For rollout.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-rollout
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-rollout}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
