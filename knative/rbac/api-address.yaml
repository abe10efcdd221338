# kubeconfig and proxy: the API server's address inside the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-api-address
  namespace: default
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-api-address
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-api-address}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
