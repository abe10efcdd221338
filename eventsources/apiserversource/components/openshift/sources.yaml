# `make chart` writes this file from charts/unstale.
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-openshift-apps
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  namespaceSelector: {}
  resources:
    - {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-openshift-config
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: config.openshift.io/v1, kind: Proxy}
    - {apiVersion: config.openshift.io/v1, kind: Infrastructure}
    - {apiVersion: config.openshift.io/v1, kind: Network}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: unstale-openshift-machines
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: unstale-watch
  resources:
    - {apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool}
    - {apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfig}
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
