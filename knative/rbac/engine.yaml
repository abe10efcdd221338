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
  # To report on a workload whose pods may be older than its inputs, and never to delete what one requires.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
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
  # The policy and the ledgers.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch, delete]
  # The digest key, which is never changed, and the receivers of notifications.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-engine
  namespace: unstale-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-engine}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
