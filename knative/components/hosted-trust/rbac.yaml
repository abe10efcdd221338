# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-hosted-trust
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For hosted-trust.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [patch, create, delete]
  # For hosted-trust.
  - apiGroups: [hypershift.openshift.io]
    resources: [nodepools]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-hosted-trust
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-hosted-trust}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
