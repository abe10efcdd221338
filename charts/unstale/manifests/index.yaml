# `make chart` writes this whole folder.
detectedBy:
  argo-rollouts:
  - argoproj.io/v1alpha1/Rollout
  hypershift:
  - hypershift.openshift.io/v1beta1/HostedCluster
  - hypershift.openshift.io/v1beta1/NodePool
  knative-services:
  - serving.knative.dev/v1/Service
  openshift:
  - apps.openshift.io/v1/DeploymentConfig
  - config.openshift.io/v1/Infrastructure
  - config.openshift.io/v1/Network
  - config.openshift.io/v1/Proxy
  - machineconfiguration.openshift.io/v1/MachineConfig
  - machineconfiguration.openshift.io/v1/MachineConfigPool
files:
  eventsources/apiserversource:
  - eventsources/apiserversource/sources.yaml
  - eventsources/apiserversource/sweep.yaml
  eventsources/apiserversource/components/argo-rollouts:
  - eventsources/apiserversource/components/argo-rollouts/sources.yaml
  eventsources/apiserversource/components/cluster-trust-bundles:
  - eventsources/apiserversource/components/cluster-trust-bundles/sources.yaml
  eventsources/apiserversource/components/crds:
  - eventsources/apiserversource/components/crds/sources.yaml
  eventsources/apiserversource/components/hypershift:
  - eventsources/apiserversource/components/hypershift/sources.yaml
  eventsources/apiserversource/components/knative-services:
  - eventsources/apiserversource/components/knative-services/sources.yaml
  eventsources/apiserversource/components/openshift:
  - eventsources/apiserversource/components/openshift/sources.yaml
  eventsources/apiserversource/components/proxy-crd:
  - eventsources/apiserversource/components/proxy-crd/sources.yaml
  eventsources/apiserversource/components/run-on-change:
  - eventsources/apiserversource/components/run-on-change/sources.yaml
  eventsources/apiserversource/components/secrets-store-csi:
  - eventsources/apiserversource/components/secrets-store-csi/sources.yaml
  eventsources/argo:
  - eventsources/argo/bus.yaml
  - eventsources/argo/account.yaml
  - eventsources/argo/core.yaml
  - eventsources/argo/sweep.yaml
  eventsources/argo/components/argo-rollouts:
  - eventsources/argo/components/argo-rollouts/rbac.yaml
  - eventsources/argo/components/argo-rollouts/source.yaml
  eventsources/argo/components/cluster-trust-bundles:
  - eventsources/argo/components/cluster-trust-bundles/rbac.yaml
  - eventsources/argo/components/cluster-trust-bundles/source.yaml
  eventsources/argo/components/crds:
  - eventsources/argo/components/crds/rbac.yaml
  - eventsources/argo/components/crds/source.yaml
  eventsources/argo/components/hypershift:
  - eventsources/argo/components/hypershift/rbac.yaml
  - eventsources/argo/components/hypershift/source.yaml
  eventsources/argo/components/knative-services:
  - eventsources/argo/components/knative-services/rbac.yaml
  - eventsources/argo/components/knative-services/source.yaml
  eventsources/argo/components/openshift:
  - eventsources/argo/components/openshift/rbac.yaml
  - eventsources/argo/components/openshift/source.yaml
  eventsources/argo/components/proxy-crd:
  - eventsources/argo/components/proxy-crd/rbac.yaml
  - eventsources/argo/components/proxy-crd/source.yaml
  eventsources/argo/components/run-on-change:
  - eventsources/argo/components/run-on-change/rbac.yaml
  - eventsources/argo/components/run-on-change/source.yaml
  eventsources/argo/components/secrets:
  - eventsources/argo/components/secrets/rbac.yaml
  - eventsources/argo/components/secrets/source.yaml
  eventsources/argo/components/secrets-store-csi:
  - eventsources/argo/components/secrets-store-csi/rbac.yaml
  - eventsources/argo/components/secrets-store-csi/source.yaml
  eventsources/watch:
  - eventsources/watch/source.yaml
  knative:
  - knative/rbac/accounts.yaml
  - knative/rbac/engine.yaml
  - knative/rbac/watch.yaml
  - knative/rbac/rollout.yaml
  - knative/rbac/inject.yaml
  - knative/rbac/mirror.yaml
  - knative/rbac/kubeconfig.yaml
  - knative/rbac/api-address.yaml
  - knative/service.yaml
  - knative/broker.yaml
  - knative/network-policy.yaml
  knative/components/argo-rollouts:
  - knative/components/argo-rollouts/rbac.yaml
  knative/components/cluster-trust-bundles:
  - knative/components/cluster-trust-bundles/rbac.yaml
  knative/components/crds:
  - functions/unstale/crds/derivations.yaml
  - functions/unstale/crds/freshnessreports.yaml
  - knative/components/crds/derivations.yaml
  - knative/components/crds/freshnessreports.yaml
  knative/components/hosted-trust:
  - knative/components/hosted-trust/rbac.yaml
  knative/components/hypershift:
  - knative/components/hypershift/rbac.yaml
  knative/components/knative-services:
  - knative/components/knative-services/rbac.yaml
  knative/components/node-proxy:
  - knative/components/node-proxy/rbac.yaml
  knative/components/openshift:
  - knative/components/openshift/rbac.yaml
  knative/components/proxy-crd:
  - knative/components/proxy-crd/crd.yaml
  - knative/components/proxy-crd/rbac.yaml
  knative/components/pull-secrets:
  - knative/components/pull-secrets/rbac.yaml
  knative/components/run-on-change:
  - knative/components/run-on-change/rbac.yaml
  knative/components/secrets-store-csi:
  - knative/components/secrets-store-csi/rbac.yaml
  knative/monitoring:
  - knative/monitoring/dashboard.yaml
  - knative/monitoring/pod-monitor.yaml
  - knative/monitoring/rules.yaml
  standalone:
  - knative/rbac/accounts.yaml
  - knative/rbac/engine.yaml
  - knative/rbac/watch.yaml
  - knative/rbac/rollout.yaml
  - knative/rbac/inject.yaml
  - knative/rbac/mirror.yaml
  - knative/rbac/kubeconfig.yaml
  - knative/rbac/api-address.yaml
  - standalone/functions.yaml
  - standalone/watch.yaml
  - standalone/network-policy.yaml
onlyFor:
  unstale-api-address:
  - proxy
  - kubeconfig
  unstale-argo-rollouts:
  - rollout
  unstale-cluster-trust-bundles:
  - trust
  unstale-derivation:
  - derivation
  unstale-hosted-trust:
  - hosted-trust
  unstale-hypershift:
  - hosted-trust
  unstale-inject:
  - trust
  - proxy
  - mirror
  - derivation
  unstale-knative-services:
  - rollout
  unstale-kubeconfig:
  - kubeconfig
  unstale-mirror:
  - mirror
  - derivation
  unstale-node-proxy:
  - proxy
  unstale-openshift:
  - trust
  - proxy
  - kubeconfig
  - rollout
  unstale-proxy-crd:
  - proxy
  unstale-pull-secrets:
  - mirror
  unstale-rollout:
  - rollout
  unstale-run-on-change:
  - rollout
  unstale-secrets-store-csi:
  - rollout
