# `make chart` writes this file from charts/unstale.
# The files of a function that the policy turns off can be left out.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - accounts.yaml
  - api-address.yaml
  - engine.yaml
  - inject.yaml
  - kubeconfig.yaml
  - mirror.yaml
  - rollout.yaml
  - watch.yaml
