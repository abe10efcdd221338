# `make chart` writes this file from charts/unstale.
# Apply it in each namespace that `only-namespaces` lists: kubectl apply -n NAMESPACE -f knative/components/namespaced/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [patch, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, patch, create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, create]
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [list]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  # For trust, proxy, mirror, derivation, hosted-trust, rollout.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
  # For trust, proxy, kubeconfig, mirror, derivation.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  # For proxy, kubeconfig.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  # For kubeconfig.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
  # For mirror, derivation.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [delete]
  # For derivation.
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list]
  # For derivation.
  - apiGroups: [unstale.dev]
    resources: [derivations/status]
    verbs: [patch]
  # For hosted-trust.
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
  # For rollout.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, patch]
  # For rollout.
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, patch]
  # For rollout.
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, patch]
  # For rollout.
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, patch]
  # For rollout.
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasspodstatuses]
    verbs: [list]
  # For rollout.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # For rollout.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-watch
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasspodstatuses]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-watch
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-watch}
subjects:
  - kind: ServiceAccount
    name: unstale-watch
    namespace: unstale-system
