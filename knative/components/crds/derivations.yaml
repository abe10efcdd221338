# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivation
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For derivation.
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list]
  # For derivation.
  - apiGroups: [unstale.dev]
    resources: [derivations/status]
    verbs: [patch]
  # For derivation.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-derivation
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-derivation}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
# Creating a Derivation equals reading and writing the namespace's Secrets, which admin and edit already may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivations-edit
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Whoever may view a namespace may read its Derivations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivations-view
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-derivation
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-derivation
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-derivation}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
