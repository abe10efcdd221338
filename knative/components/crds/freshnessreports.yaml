apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-reports
rules:
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-reports
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-reports}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-reports-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, watch]
---
# This ConfigMap holds only the time of the last sweep, by which a report's reader knows that it is still true.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-heartbeat
  namespace: unstale-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [unstale-ledger-heartbeat]
    verbs: [get]
  # In a Role this means the home Namespace alone, which shows whether everything is paused.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-heartbeat
  namespace: unstale-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-heartbeat}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
