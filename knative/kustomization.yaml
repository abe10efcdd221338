# The functions on Knative. Apply namespace.yaml before, and one of ../eventsources after.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: unstale}
configurations: [namespace-fields.yaml]
resources:
  - rbac
  - service.yaml
  - broker.yaml
  - network-policy.yaml
# Turn on a component for each optional part that you use; `unstale doctor` names those that are missed.
components:
  - components/image
  - components/knative-services
  # - components/argo-rollouts
  # - components/openshift
  # - components/node-proxy
  # - components/hypershift
  # - components/hosted-trust
  # - components/proxy-crd
  # - components/cluster-trust-bundles
  # - components/secrets-store-csi
  # - components/run-on-change
  # - components/pull-secrets
  # - components/crds
  # - components/namespaced
