# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-argo-openshift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [config.openshift.io]
    resources: [proxies, infrastructures, networks]
    verbs: [list, watch]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [list, watch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-argo-openshift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-argo-openshift}
subjects:
  - kind: ServiceAccount
    name: unstale-argo
    namespace: unstale-system
