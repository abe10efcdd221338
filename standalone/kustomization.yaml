# The functions and `unstale watch` as plain Deployments. Apply ../knative/namespace.yaml before.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: unstale}
resources:
  - ../knative/rbac
  - functions.yaml
  - watch.yaml
  - network-policy.yaml
# Turn on a component for each optional part that you use; `unstale doctor` names those that are missed.
components:
  - ../knative/components/image
  # - ../knative/components/knative-services
  # - ../knative/components/argo-rollouts
  # - ../knative/components/openshift
  # - ../knative/components/node-proxy
  # - ../knative/components/hypershift
  # - ../knative/components/hosted-trust
  # - ../knative/components/proxy-crd
  # - ../knative/components/cluster-trust-bundles
  # - ../knative/components/secrets-store-csi
  # - ../knative/components/run-on-change
  # - ../knative/components/pull-secrets
  # - ../knative/components/crds
  # - ../knative/components/namespaced
