# Argo has an account of its own, which cannot read Secrets unless that component is on.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstale-argo
  namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
