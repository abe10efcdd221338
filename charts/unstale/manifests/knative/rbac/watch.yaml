# The event source. RBAC has no verb for metadata alone, so this account could read content too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, namespaces, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
