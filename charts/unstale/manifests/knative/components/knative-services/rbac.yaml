# rollout for Knative Services.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-knative-services
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-knative-services
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-knative-services}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-knative-services
rules:
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-knative-services
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-knative-services}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
