# rollout's run-on-change. Whoever may create Jobs may run any pod, in every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-run-on-change
rules:
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-run-on-change
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-run-on-change}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
