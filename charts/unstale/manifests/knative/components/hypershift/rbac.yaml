# What hosted-trust reads on a HyperShift management cluster. Its writes take the component hosted-trust.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-hypershift
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-hypershift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-hypershift}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-hypershift
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-hypershift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-hypershift}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
