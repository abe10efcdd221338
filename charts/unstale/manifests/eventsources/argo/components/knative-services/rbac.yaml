apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-knative-services
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-knative-services
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-knative-services}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
