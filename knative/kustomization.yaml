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
# Turn on a component for each optional kind that the cluster has; `unstale doctor` names them.
components:
  - components/image
  - components/knative-services
  # - components/argo-rollouts
  # - components/openshift
  # - components/hypershift
  # - components/proxy-crd
  # - components/cluster-trust-bundles
  # - components/secrets-store-csi
  # - components/run-on-change
  # - components/pull-secrets
  # - components/crds
  # - components/namespaced
