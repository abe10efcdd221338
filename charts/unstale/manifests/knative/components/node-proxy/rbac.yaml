# proxy's MachineConfigs, beside the component openshift. This is root on every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-node-proxy
rules:
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigs]
    verbs: [patch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-node-proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-node-proxy}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
