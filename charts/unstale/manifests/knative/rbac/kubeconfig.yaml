# kubeconfig: keeps a ServiceAccount's token Secret and kubeconfig Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-kubeconfig
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, patch, create]
  # To learn whether a token still works. A review stores nothing.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-kubeconfig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-kubeconfig}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
