# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-hypershift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For hosted-trust.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  # For hosted-trust.
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-hypershift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-hypershift}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-hypershift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-hypershift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-hypershift}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
