# derivation. Each kind in the policy's input-kinds needs rights of its own; `unstale doctor` names them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivation
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list]
  - apiGroups: [unstale.dev]
    resources: [derivations/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-derivation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-derivation}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-derivation
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-derivation
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-derivation}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
---
# Creating a Derivation equals reading and writing the namespace's Secrets, which admin and edit already may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivations-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-derivations-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
