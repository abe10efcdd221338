# `make chart` writes this file from the functions' declarations.
detectedBy:
  argo-rollouts: [argoproj.io/v1alpha1/Rollout]
  hypershift: [hypershift.openshift.io/v1beta1/HostedCluster, hypershift.openshift.io/v1beta1/NodePool]
  knative-services: [serving.knative.dev/v1/Service]
  openshift: [apps.openshift.io/v1/DeploymentConfig, config.openshift.io/v1/Infrastructure, config.openshift.io/v1/Network,
    config.openshift.io/v1/Proxy, machineconfiguration.openshift.io/v1/MachineConfig, machineconfiguration.openshift.io/v1/MachineConfigPool]
roles:
- name: engine
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [namespaces]
    verbs: [get, list]
  - group: ''
    resources: [events]
    verbs: [patch, create]
  - group: ''
    resources: [pods]
    verbs: [list]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - group: batch
    resources: [cronjobs]
    verbs: [list]
- name: engine
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [configmaps]
    verbs: [get, patch, create, delete]
  - group: ''
    resources: [secrets]
    verbs: [get, list, create]
  home: true
- name: reports
  account: functions
  component: crds
  rules:
  - group: unstale.dev
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
- name: argo-rollouts
  account: functions
  component: argo-rollouts
  rules:
  - group: argoproj.io
    resources: [rollouts]
    verbs: [list]
  - group: argoproj.io
    resources: [rollouts]
    verbs: [get, patch]
    functions: [rollout]
- name: openshift
  account: functions
  component: openshift
  rules:
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [list]
  - group: config.openshift.io
    resources: [proxies]
    verbs: [get]
    functions: [trust, proxy]
  - group: config.openshift.io
    resources: [infrastructures]
    verbs: [get]
    functions: [proxy, kubeconfig]
  - group: config.openshift.io
    resources: [networks]
    verbs: [get]
    functions: [proxy]
  - group: machineconfiguration.openshift.io
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list]
    functions: [proxy]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [get, patch]
    functions: [rollout]
- name: inject
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [configmaps, secrets]
    verbs: [get, list, patch]
    functions: [trust, proxy]
- name: cluster-trust-bundles
  account: functions
  component: cluster-trust-bundles
  rules:
  - group: certificates.k8s.io
    resources: [clustertrustbundles]
    verbs: [get, list]
    functions: [trust, rollout]
  - group: certificates.k8s.io
    resources: [clustertrustbundles]
    verbs: [patch]
    functions: [trust]
- name: proxy-crd
  account: functions
  component: proxy-crd
  rules:
  - group: unstale.dev
    resources: [proxies]
    verbs: [get]
    functions: [proxy]
- name: node-proxy
  account: functions
  component: node-proxy
  rules:
  - group: machineconfiguration.openshift.io
    resources: [machineconfigs]
    verbs: [patch, create, delete]
    functions: [proxy]
- name: api-address
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [services]
    verbs: [get]
    name: kubernetes
    functions: [proxy, kubeconfig]
- name: kubeconfig
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [serviceaccounts]
    verbs: [get, list]
    functions: [kubeconfig]
  - group: ''
    resources: [secrets]
    verbs: [get, list, patch, create]
    functions: [kubeconfig]
  - group: authentication.k8s.io
    resources: [tokenreviews]
    verbs: [create]
    functions: [kubeconfig]
- name: mirror
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
    functions: [mirror]
- name: pull-secrets
  account: functions
  component: pull-secrets
  rules:
  - group: ''
    resources: [serviceaccounts]
    verbs: [get, list, patch]
    functions: [mirror]
- name: derivation
  account: functions
  component: crds
  rules:
  - group: unstale.dev
    resources: [derivations]
    verbs: [get, list]
    functions: [derivation]
  - group: unstale.dev
    resources: [derivations/status]
    verbs: [patch]
    functions: [derivation]
  - group: ''
    resources: [configmaps, secrets]
    verbs: [get, list, patch, create, delete]
    functions: [derivation]
- name: hypershift
  account: functions
  component: hypershift
  rules:
  - group: ''
    resources: [configmaps]
    verbs: [get, list]
    functions: [hosted-trust]
  - group: hypershift.openshift.io
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
    functions: [hosted-trust]
- name: hosted-trust
  account: functions
  component: hosted-trust
  rules:
  - group: ''
    resources: [configmaps]
    verbs: [patch, create, delete]
    functions: [hosted-trust]
  - group: hypershift.openshift.io
    resources: [nodepools]
    verbs: [patch]
    functions: [hosted-trust]
- name: rollout
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [configmaps, secrets]
    verbs: [get, list]
    functions: [rollout]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, patch]
    functions: [rollout]
  - group: batch
    resources: [cronjobs]
    verbs: [get, list]
    functions: [rollout]
- name: knative-services
  account: functions
  component: knative-services
  rules:
  - group: serving.knative.dev
    resources: [services]
    verbs: [get, list, patch]
    functions: [rollout]
- name: secrets-store-csi
  account: functions
  component: secrets-store-csi
  rules:
  - group: secrets-store.csi.x-k8s.io
    resources: [secretproviderclasspodstatuses]
    verbs: [list]
    functions: [rollout]
- name: run-on-change
  account: functions
  component: run-on-change
  rules:
  - group: batch
    resources: [cronjobs]
    verbs: [patch]
    functions: [rollout]
  - group: batch
    resources: [jobs]
    verbs: [get, patch, create]
    functions: [rollout]
- name: watch
  account: watch
  component: ''
  rules:
  - group: ''
    resources: [namespaces, configmaps, secrets, serviceaccounts]
    verbs: [get, list, watch]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - group: batch
    resources: [cronjobs]
    verbs: [get, list, watch]
- name: watch-openshift
  account: watch
  component: openshift
  rules:
  - group: config.openshift.io
    resources: [proxies, infrastructures, networks]
    verbs: [get, list, watch]
  - group: machineconfiguration.openshift.io
    resources: [machineconfigpools, machineconfigs]
    verbs: [get, list, watch]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
- name: watch-cluster-trust-bundles
  account: watch
  component: cluster-trust-bundles
  rules:
  - group: certificates.k8s.io
    resources: [clustertrustbundles]
    verbs: [get, list, watch]
- name: watch-proxy-crd
  account: watch
  component: proxy-crd
  rules:
  - group: unstale.dev
    resources: [proxies]
    verbs: [get, list, watch]
- name: watch-derivation
  account: watch
  component: crds
  rules:
  - group: unstale.dev
    resources: [derivations]
    verbs: [get, list, watch]
- name: watch-hypershift
  account: watch
  component: hypershift
  rules:
  - group: hypershift.openshift.io
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
- name: watch-knative-services
  account: watch
  component: knative-services
  rules:
  - group: serving.knative.dev
    resources: [services]
    verbs: [get, list, watch]
- name: watch-argo-rollouts
  account: watch
  component: argo-rollouts
  rules:
  - group: argoproj.io
    resources: [rollouts]
    verbs: [get, list, watch]
- name: watch-secrets-store-csi
  account: watch
  component: secrets-store-csi
  rules:
  - group: secrets-store.csi.x-k8s.io
    resources: [secretproviderclasspodstatuses]
    verbs: [get, list, watch]
- name: argo
  account: argo
  component: ''
  rules:
  - group: ''
    resources: [namespaces, configmaps, serviceaccounts]
    verbs: [list, watch]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
- name: argo-secrets
  account: argo
  component: secrets
  rules:
  - group: ''
    resources: [secrets]
    verbs: [list, watch]
- name: argo-openshift
  account: argo
  component: openshift
  rules:
  - group: config.openshift.io
    resources: [proxies, infrastructures, networks]
    verbs: [list, watch]
  - group: machineconfiguration.openshift.io
    resources: [machineconfigpools, machineconfigs]
    verbs: [list, watch]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [list, watch]
- name: argo-cluster-trust-bundles
  account: argo
  component: cluster-trust-bundles
  rules:
  - group: certificates.k8s.io
    resources: [clustertrustbundles]
    verbs: [list, watch]
- name: argo-proxy-crd
  account: argo
  component: proxy-crd
  rules:
  - group: unstale.dev
    resources: [proxies]
    verbs: [list, watch]
- name: argo-crds
  account: argo
  component: crds
  rules:
  - group: unstale.dev
    resources: [derivations]
    verbs: [list, watch]
- name: argo-hypershift
  account: argo
  component: hypershift
  rules:
  - group: hypershift.openshift.io
    resources: [hostedclusters, nodepools]
    verbs: [list, watch]
- name: argo-knative-services
  account: argo
  component: knative-services
  rules:
  - group: serving.knative.dev
    resources: [services]
    verbs: [list, watch]
- name: argo-argo-rollouts
  account: argo
  component: argo-rollouts
  rules:
  - group: argoproj.io
    resources: [rollouts]
    verbs: [list, watch]
- name: argo-secrets-store-csi
  account: argo
  component: secrets-store-csi
  rules:
  - group: secrets-store.csi.x-k8s.io
    resources: [secretproviderclasspodstatuses]
    verbs: [list, watch]
- name: argo-run-on-change
  account: argo
  component: run-on-change
  rules:
  - group: batch
    resources: [cronjobs]
    verbs: [list, watch]
namespacedRoles:
- name: ''
  account: functions
  component: ''
  rules:
  - group: ''
    resources: [namespaces]
    verbs: [get]
  - group: ''
    resources: [events]
    verbs: [patch, create]
  - group: ''
    resources: [configmaps]
    verbs: [get, patch, create, delete]
  - group: ''
    resources: [secrets]
    verbs: [get, list, create]
  - group: unstale.dev
    resources: [freshnessreports]
    verbs: [get, list, patch, create, delete]
  - group: ''
    resources: [pods]
    verbs: [list]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - group: argoproj.io
    resources: [rollouts]
    verbs: [list]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [list]
  - group: batch
    resources: [cronjobs]
    verbs: [list]
  - group: ''
    resources: [configmaps]
    verbs: [list]
    functions: [trust, proxy, mirror, derivation, hosted-trust, rollout]
  - group: ''
    resources: [secrets]
    verbs: [patch]
    functions: [trust, proxy, kubeconfig, mirror, derivation]
  - group: ''
    resources: [services]
    verbs: [get]
    name: kubernetes
    functions: [proxy, kubeconfig]
  - group: ''
    resources: [serviceaccounts]
    verbs: [get, list]
    functions: [kubeconfig]
  - group: ''
    resources: [secrets]
    verbs: [delete]
    functions: [mirror, derivation]
  - group: unstale.dev
    resources: [derivations]
    verbs: [get, list]
    functions: [derivation]
  - group: unstale.dev
    resources: [derivations/status]
    verbs: [patch]
    functions: [derivation]
  - group: hypershift.openshift.io
    resources: [hostedclusters, nodepools]
    verbs: [get, list]
    functions: [hosted-trust]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, patch]
    functions: [rollout]
  - group: serving.knative.dev
    resources: [services]
    verbs: [get, list, patch]
    functions: [rollout]
  - group: argoproj.io
    resources: [rollouts]
    verbs: [get, patch]
    functions: [rollout]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [get, patch]
    functions: [rollout]
  - group: secrets-store.csi.x-k8s.io
    resources: [secretproviderclasspodstatuses]
    verbs: [list]
    functions: [rollout]
  - group: batch
    resources: [cronjobs]
    verbs: [get, patch]
    functions: [rollout]
  - group: batch
    resources: [jobs]
    verbs: [get, patch, create]
    functions: [rollout]
- name: pull-secrets
  account: functions
  component: pull-secrets
  rules:
  - group: ''
    resources: [serviceaccounts]
    verbs: [get, list, patch]
    functions: [mirror]
- name: hosted-trust
  account: functions
  component: hosted-trust
  rules:
  - group: ''
    resources: [configmaps]
    verbs: [patch, create, delete]
    functions: [hosted-trust]
  - group: hypershift.openshift.io
    resources: [nodepools]
    verbs: [patch]
    functions: [hosted-trust]
- name: watch
  account: watch
  component: ''
  rules:
  - group: ''
    resources: [configmaps, secrets, serviceaccounts]
    verbs: [get, list, watch]
  - group: unstale.dev
    resources: [derivations]
    verbs: [get, list, watch]
  - group: hypershift.openshift.io
    resources: [hostedclusters, nodepools]
    verbs: [get, list, watch]
  - group: apps
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - group: serving.knative.dev
    resources: [services]
    verbs: [get, list, watch]
  - group: argoproj.io
    resources: [rollouts]
    verbs: [get, list, watch]
  - group: apps.openshift.io
    resources: [deploymentconfigs]
    verbs: [get, list, watch]
  - group: secrets-store.csi.x-k8s.io
    resources: [secretproviderclasspodstatuses]
    verbs: [get, list, watch]
  - group: batch
    resources: [cronjobs]
    verbs: [get, list, watch]
sources:
  apiserversource:
  - name: namespaces
    component: ''
    kinds:
    - {group: '', version: v1, kind: Namespace, plural: namespaces, namespaced: false}
  - name: core
    component: ''
    kinds:
    - {group: '', version: v1, kind: ConfigMap, plural: configmaps, namespaced: true}
    - {group: '', version: v1, kind: Secret, plural: secrets, namespaced: true}
    - {group: '', version: v1, kind: ServiceAccount, plural: serviceaccounts, namespaced: true}
    - {group: apps, version: v1, kind: Deployment, plural: deployments, namespaced: true}
    - {group: apps, version: v1, kind: StatefulSet, plural: statefulsets, namespaced: true}
    - {group: apps, version: v1, kind: DaemonSet, plural: daemonsets, namespaced: true}
  - name: openshift-config
    component: openshift
    kinds:
    - {group: config.openshift.io, version: v1, kind: Proxy, plural: proxies, namespaced: false}
    - {group: config.openshift.io, version: v1, kind: Infrastructure, plural: infrastructures, namespaced: false}
    - {group: config.openshift.io, version: v1, kind: Network, plural: networks, namespaced: false}
  - name: openshift-machines
    component: openshift
    kinds:
    - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfigPool, plural: machineconfigpools, namespaced: false}
    - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfig, plural: machineconfigs, namespaced: false}
  - name: openshift-apps
    component: openshift
    kinds:
    - {group: apps.openshift.io, version: v1, kind: DeploymentConfig, plural: deploymentconfigs, namespaced: true}
  - name: cluster-trust-bundles
    component: cluster-trust-bundles
    kinds:
    - group: certificates.k8s.io
      version: v1
      kind: ClusterTrustBundle
      plural: clustertrustbundles
      namespaced: false
      olderVersions: [v1beta1, v1alpha1]
      since: 1.37.0
  - name: proxy-crd
    component: proxy-crd
    kinds:
    - {group: unstale.dev, version: v1, kind: Proxy, plural: proxies, namespaced: false}
  - name: crds
    component: crds
    kinds:
    - {group: unstale.dev, version: v1, kind: Derivation, plural: derivations, namespaced: true}
  - name: hypershift
    component: hypershift
    kinds:
    - {group: hypershift.openshift.io, version: v1beta1, kind: HostedCluster, plural: hostedclusters, namespaced: true}
    - {group: hypershift.openshift.io, version: v1beta1, kind: NodePool, plural: nodepools, namespaced: true}
  - name: knative-services
    component: knative-services
    kinds:
    - {group: serving.knative.dev, version: v1, kind: Service, plural: services, namespaced: true}
  - name: argo-rollouts
    component: argo-rollouts
    kinds:
    - {group: argoproj.io, version: v1alpha1, kind: Rollout, plural: rollouts, namespaced: true}
  - name: secrets-store-csi
    component: secrets-store-csi
    kinds:
    - {group: secrets-store.csi.x-k8s.io, version: v1, kind: SecretProviderClassPodStatus, plural: secretproviderclasspodstatuses,
      namespaced: true}
  - name: run-on-change
    component: run-on-change
    kinds:
    - {group: batch, version: v1, kind: CronJob, plural: cronjobs, namespaced: true}
  argo:
  - name: core
    component: ''
    kinds:
    - {group: '', version: v1, kind: Namespace, plural: namespaces, namespaced: false}
    - {group: '', version: v1, kind: ConfigMap, plural: configmaps, namespaced: true}
    - {group: '', version: v1, kind: ServiceAccount, plural: serviceaccounts, namespaced: true}
    - {group: apps, version: v1, kind: Deployment, plural: deployments, namespaced: true}
    - {group: apps, version: v1, kind: StatefulSet, plural: statefulsets, namespaced: true}
    - {group: apps, version: v1, kind: DaemonSet, plural: daemonsets, namespaced: true}
  - name: secrets
    component: secrets
    kinds:
    - {group: '', version: v1, kind: Secret, plural: secrets, namespaced: true}
  - name: openshift
    component: openshift
    kinds:
    - {group: config.openshift.io, version: v1, kind: Proxy, plural: proxies, namespaced: false}
    - {group: config.openshift.io, version: v1, kind: Infrastructure, plural: infrastructures, namespaced: false}
    - {group: config.openshift.io, version: v1, kind: Network, plural: networks, namespaced: false}
    - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfigPool, plural: machineconfigpools, namespaced: false}
    - {group: machineconfiguration.openshift.io, version: v1, kind: MachineConfig, plural: machineconfigs, namespaced: false}
    - {group: apps.openshift.io, version: v1, kind: DeploymentConfig, plural: deploymentconfigs, namespaced: true}
  - name: cluster-trust-bundles
    component: cluster-trust-bundles
    kinds:
    - group: certificates.k8s.io
      version: v1
      kind: ClusterTrustBundle
      plural: clustertrustbundles
      namespaced: false
      olderVersions: [v1beta1, v1alpha1]
      since: 1.37.0
  - name: proxy-crd
    component: proxy-crd
    kinds:
    - {group: unstale.dev, version: v1, kind: Proxy, plural: proxies, namespaced: false}
  - name: crds
    component: crds
    kinds:
    - {group: unstale.dev, version: v1, kind: Derivation, plural: derivations, namespaced: true}
  - name: hypershift
    component: hypershift
    kinds:
    - {group: hypershift.openshift.io, version: v1beta1, kind: HostedCluster, plural: hostedclusters, namespaced: true}
    - {group: hypershift.openshift.io, version: v1beta1, kind: NodePool, plural: nodepools, namespaced: true}
  - name: knative-services
    component: knative-services
    kinds:
    - {group: serving.knative.dev, version: v1, kind: Service, plural: services, namespaced: true}
  - name: argo-rollouts
    component: argo-rollouts
    kinds:
    - {group: argoproj.io, version: v1alpha1, kind: Rollout, plural: rollouts, namespaced: true}
  - name: secrets-store-csi
    component: secrets-store-csi
    kinds:
    - {group: secrets-store.csi.x-k8s.io, version: v1, kind: SecretProviderClassPodStatus, plural: secretproviderclasspodstatuses,
      namespaced: true}
  - name: run-on-change
    component: run-on-change
    kinds:
    - {group: batch, version: v1, kind: CronJob, plural: cronjobs, namespaced: true}
listedKinds:
  input-kinds:
    verbs: [get, list]
    functions: [derivation]
  workload-kinds:
    verbs: [get, list, patch]
    functions: [rollout]
knownKinds: {configmap: configmaps, configmaps: configmaps, cm: configmaps, secret: secrets, secrets: secrets, namespace: namespaces,
  namespaces: namespaces, ns: namespaces, sa: serviceaccounts, deployment: deployments.apps, deployments: deployments.apps,
  deploy: deployments.apps, statefulset: statefulsets.apps, statefulsets: statefulsets.apps, sts: statefulsets.apps, daemonset: daemonsets.apps,
  daemonsets: daemonsets.apps, ds: daemonsets.apps, ksvc: services.serving.knative.dev, kservice: services.serving.knative.dev,
  rollout: rollouts.argoproj.io, rollouts: rollouts.argoproj.io, ro: rollouts.argoproj.io, deploymentconfig: deploymentconfigs.apps.openshift.io,
  deploymentconfigs: deploymentconfigs.apps.openshift.io, dc: deploymentconfigs.apps.openshift.io, cronjob: cronjobs.batch,
  cronjobs: cronjobs.batch, cj: cronjobs.batch, job: jobs.batch, jobs: jobs.batch, secretproviderclass: secretproviderclasses.secrets-store.csi.x-k8s.io,
  secretproviderclasses: secretproviderclasses.secrets-store.csi.x-k8s.io, secretproviderclasspodstatus: secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io,
  secretproviderclasspodstatuses: secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io, proxy: proxies.config.openshift.io,
  proxies: proxies.config.openshift.io, derivation: derivations.unstale.dev, derivations: derivations.unstale.dev, drv: derivations.unstale.dev,
  infrastructure: infrastructures.config.openshift.io, infrastructures: infrastructures.config.openshift.io, network: networks.config.openshift.io,
  networks: networks.config.openshift.io, machineconfigpool: machineconfigpools.machineconfiguration.openshift.io, machineconfigpools: machineconfigpools.machineconfiguration.openshift.io,
  mcp: machineconfigpools.machineconfiguration.openshift.io, machineconfig: machineconfigs.machineconfiguration.openshift.io,
  machineconfigs: machineconfigs.machineconfiguration.openshift.io, mc: machineconfigs.machineconfiguration.openshift.io,
  hostedcluster: hostedclusters.hypershift.openshift.io, hostedclusters: hostedclusters.hypershift.openshift.io, hc: hostedclusters.hypershift.openshift.io,
  nodepool: nodepools.hypershift.openshift.io, nodepools: nodepools.hypershift.openshift.io, np: nodepools.hypershift.openshift.io,
  clustertrustbundle: clustertrustbundles.certificates.k8s.io, clustertrustbundles: clustertrustbundles.certificates.k8s.io}
