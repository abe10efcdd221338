# trust for ClusterTrustBundles. Kubernetes lets every service account read them, so this is for writing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-cluster-trust-bundles
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-cluster-trust-bundles
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-cluster-trust-bundles}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-cluster-trust-bundles
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-cluster-trust-bundles
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-cluster-trust-bundles}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
