# Apply this in each namespace that `only-namespaces` lists:
#   kubectl apply -n NAMESPACE -f knative/components/namespaced/roles.yaml
# One can grant only what one holds, so remove the rules for kinds that the cluster lacks if these are refused.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale
rules:
  # In a Role this grants the Role's own Namespace and no other.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
  # The API server's address, for NO_PROXY. It exists only in `default`.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, patch]
  - apiGroups: [serving.knative.dev]
    resources: [services]
    verbs: [get, list, patch]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, patch]
  - apiGroups: [apps.openshift.io]
    resources: [deploymentconfigs]
    verbs: [get, list, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch]
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasspodstatuses]
    verbs: [list]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list]
  - apiGroups: [unstale.dev]
    resources: [derivations/status]
    verbs: [patch]
  - apiGroups: [unstale.dev]
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-watch
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts]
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
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [secrets-store.csi.x-k8s.io]
    resources: [secretproviderclasspodstatuses]
    verbs: [get, list, watch]
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
  - apiGroups: [unstale.dev]
    resources: [derivations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-watch}
subjects: [{kind: ServiceAccount, name: unstale-watch, namespace: unstale-system}]
