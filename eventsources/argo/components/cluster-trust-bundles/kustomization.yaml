# `make chart` writes this file from charts/unstale.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - source.yaml
