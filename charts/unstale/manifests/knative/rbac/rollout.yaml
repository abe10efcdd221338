# rollout: reads what a workload uses, and restarts it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-rollout
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, patch]
  # To warn one that asks for Jobs while the component run-on-change is off.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-rollout
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-rollout}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
