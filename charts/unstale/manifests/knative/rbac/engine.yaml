# What is needed whichever functions are on.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-engine
rules:
  # The stop switch and consent are annotations on Namespaces.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-engine
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-engine}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-engine
  namespace: unstale-system
rules:
  # The policy and the ledger.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch]
  # The digest key, which is never changed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-engine
  namespace: unstale-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-engine}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
