# kubeconfig and proxy: the API server's address inside the cluster. That Service is in `default`, but
# kustomize's `namespace:` would move a Role away from there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-api-address
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-api-address
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-api-address}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
