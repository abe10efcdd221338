# Unstale's own CRDs. They are inside the Python package so that `unstale crds` can print them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - derivations.yaml
  - freshnessreports.yaml
