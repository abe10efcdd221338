# Roles only: nothing cluster-scoped is installed, read or written. List this component last.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [policy.yaml, roles.yaml]
patches:
  - target: {kind: ClusterRole|ClusterRoleBinding|CustomResourceDefinition}
    patch: "{apiVersion: v1, kind: Any, metadata: {name: any}, $patch: delete}"
  # roles.yaml covers the home namespace.
  - target: {kind: Role|RoleBinding, name: unstale-engine}
    patch: "{apiVersion: v1, kind: Any, metadata: {name: any}, $patch: delete}"
  - target: {kind: Role|RoleBinding}
    patch: |
      - {op: add, path: /metadata/namespace, value: unstale-system}
