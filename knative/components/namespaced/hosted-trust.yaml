# For hosted-trust, apply this beside roles.yaml. It is root on the nodes of the namespace's hosted clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unstale-hosted-trust
rules:
  - apiGroups: [hypershift.openshift.io]
    resources: [nodepools]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unstale-hosted-trust
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unstale-hosted-trust}
subjects: [{kind: ServiceAccount, name: unstale, namespace: unstale-system}]
