apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-cluster-trust-bundles
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-cluster-trust-bundles
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-cluster-trust-bundles}
subjects: [{kind: ServiceAccount, name: unstale-argo, namespace: unstale-system}]
