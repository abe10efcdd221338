# Argo Events, sending straight to the Service of ../../knative or ../../standalone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: unstale}
transformers: [home]
resources:
  - bus.yaml
  - account.yaml
  - core.yaml
  - sweep.yaml
components:
  # Argo writes whole Secrets, old and new, to its bus. Without this component they converge by sweep.
  # - components/secrets
  # - components/knative-services
  # - components/argo-rollouts
  # - components/openshift
  # - components/hypershift
  # - components/proxy-crd
  # - components/cluster-trust-bundles
  # - components/secrets-store-csi
  # - components/run-on-change
  # - components/crds
