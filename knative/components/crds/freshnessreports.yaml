# `make chart` writes this file from charts/unstale.
# This ConfigMap holds only the time of the last sweep, by which a report's reader knows that it is still true.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-heartbeat
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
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
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-heartbeat}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-reports
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-reports
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-reports}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
# Whoever may view a namespace may read its report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-reports-view
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, watch]
