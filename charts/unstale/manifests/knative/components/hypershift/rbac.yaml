# hosted-trust, on a HyperShift management cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-hypershift
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters]
    verbs: [get, list]
  - apiGroups: [hypershift.openshift.io]
    resources: [nodepools]
    verbs: [get, list, patch]
  # A NodePool takes its MachineConfigs from ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, patch, create, delete]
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
