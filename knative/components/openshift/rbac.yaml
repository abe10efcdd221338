# `make chart` writes this file from charts/unstale.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-openshift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [list]
  # For trust, proxy.
  - apiGroups: [config.openshift.io]
    resources: [proxies]
    verbs: [get]
  # For proxy, kubeconfig.
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [get]
  # For proxy.
  - apiGroups: [config.openshift.io]
    resources: [networks]
    verbs: [get]
  # For proxy.
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list]
  # For rollout.
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstale-openshift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-openshift}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstale-watch-openshift
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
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
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unstale-watch-openshift}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
