# Unstale's own kinds, and the rights for them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../../functions/unstale/crds
  - derivations.yaml
  - freshnessreports.yaml
