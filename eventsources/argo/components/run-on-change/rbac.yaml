apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-run-on-change
rules:
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-run-on-change
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-run-on-change}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
