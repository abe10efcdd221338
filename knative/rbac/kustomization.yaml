# The accounts and their rights on the kinds that every cluster has. The file of a function that
# the policy turns off can be left out.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - accounts.yaml
  - engine.yaml
  - watch.yaml
  - rollout.yaml
  - inject.yaml # trust, proxy
  - mirror.yaml
  - kubeconfig.yaml
  - api-address.yaml # kubeconfig, proxy
