# Knative's own sources. They use the read-only account that comes with ../../knative.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: unstale}
resources:
  - sources.yaml
  - sweep.yaml
# Turn on the same components as in ../../knative. Each optional API group has a source of its own,
# because one absent group makes a source exit without watching anything.
components:
  - components/knative-services
  # - components/argo-rollouts
  # - components/openshift
  # - components/hypershift
  # - components/proxy-crd
  # - components/cluster-trust-bundles
  # - components/secrets-store-csi
  # - components/run-on-change
  # - components/crds
