# `make chart` writes this file from charts/unstale.
# Apply it in each namespace that `only-namespaces` lists: kubectl apply -n NAMESPACE -f knative/components/namespaced/hosted-trust.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-hosted-trust
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For hosted-trust.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [patch, create, delete]
  # For hosted-trust.
  - apiGroups: [hypershift.openshift.io]
    resources: [nodepools]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-hosted-trust
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-hosted-trust}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
