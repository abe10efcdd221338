# `make chart` writes this file from charts/unstale.
# Apply it in each namespace that `only-namespaces` lists: kubectl apply -n NAMESPACE -f knative/components/namespaced/pull-secrets.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-pull-secrets
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
rules:
  # For mirror.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-pull-secrets
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-pull-secrets}
subjects:
  - kind: ServiceAccount
    name: unstale
    namespace: unstale-system
