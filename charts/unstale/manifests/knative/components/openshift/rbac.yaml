# OpenShift's own kinds. Writing MachineConfigs takes the component node-proxy too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-openshift
rules:
  - apiGroups: [config.openshift.io]
    resources: [proxies, infrastructures, networks]
    verbs: [get]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-openshift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-openshift}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-openshift
rules:
  - apiGroups: [config.openshift.io]
    resources: [proxies, infrastructures, networks]
    verbs: [get, list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list, watch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-watch-openshift
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-openshift}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
