# hosted-trust's writes, beside the component hypershift. This is root on every hosted cluster's nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-hosted-trust
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [nodepools]
    verbs: [patch]
  # A NodePool takes its MachineConfigs from ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-hosted-trust
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-hosted-trust}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
