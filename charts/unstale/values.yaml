# The release's namespace is Unstale's home: it holds the policy and Unstale's own records.
# `make chart` writes the schema and the README's table from this file. A comment that starts with `--` documents a value.

# -- `standalone` runs two Deployments. `knative` runs a Knative Service behind a Broker.
layout: standalone
# -- `watch`, `apiserversource` (which needs the layout `knative`), or `argo` (which needs Argo Events 1.9.7 or later).
eventSource: watch

# -- Replaces `unstale` in the label `app.kubernetes.io/name`, and in the objects' names.
nameOverride: ""
# -- Replaces `unstale` in the objects' names. The release's name is no part of them, and the policy is always named `unstale`.
fullnameOverride: ""
# -- The Kubernetes version to render for, where Helm cannot ask the cluster.
kubeVersion: ""

image:
  # -- The image, with its registry.
  repository: unstale
  # -- The default is the chart's `appVersion`.
  tag: ""
  # -- Pins the image, in the form `sha256:...`.
  digest: ""
  # -- The default is that of Kubernetes.
  pullPolicy: ""
# -- The Secrets with which Unstale's image is pulled.
imagePullSecrets: []

# -- Becomes the ConfigMap `unstale`. Until you set a key, that ConfigMap is yours to manage. A function that `functions` leaves out gets no rights.
policy: {}
#   functions: [rollout, mirror]
#   max-rollouts: 3

# -- Turns optional rights on or off by name, as in `openshift: true`.
components: {}

crds:
  # -- Turns on Derivations and FreshnessReports, with the rights for them.
  enabled: true
  # -- Set this to false if something else installs the CRDs. Uninstalling never deletes them.
  install: true

rbac:
  # -- Set this to false if you grant the accounts their rights yourself. `unstale doctor` names those that are missing.
  create: true

serviceAccount:
  # -- Creates the ServiceAccount of the functions.
  create: true
  # -- Its name. The default is the installation's name. It is required if `create` is false.
  name: ""
  # -- Its annotations.
  annotations: {}

# -- The number of pods that run the functions in the layout `standalone`.
replicaCount: 1
podDisruptionBudget:
  # -- Creates a PodDisruptionBudget for those pods.
  enabled: false
  # -- How many of them may be evicted at once. Set `minAvailable` to use that instead.
  maxUnavailable: 1
# -- The resources of the functions. The limit fits 16 large requests at once.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

functions:
  # -- The events that one process handles at once. Knative's `containerConcurrency` is this times `workers`.
  threads: 16
  # -- The processes in each pod.
  workers: 1
  # -- Variables for the functions alone, on top of `extraEnv`.
  extraEnv: []
  # -- Replaces `nodeSelector` for the functions.
  nodeSelector: {}
  # -- Replaces `tolerations` for the functions.
  tolerations: []
  # -- Replaces `affinity` for the functions.
  affinity: {}
  # -- Replaces `topologySpreadConstraints` for the functions.
  topologySpreadConstraints: []
  # -- Replaces `priorityClassName` for the functions.
  priorityClassName: ""

watch:
  # -- The resources of `unstale watch`.
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 256Mi}
  serviceAccount:
    # -- Creates the read-only ServiceAccount of `unstale watch` and of the ApiServerSources.
    create: true
    # -- Its name. The default ends in `-watch`. It is required if `create` is false.
    name: ""
    # -- Its annotations.
    annotations: {}
  # -- Variables for `unstale watch` alone, on top of `extraEnv`.
  extraEnv: []
  # -- Replaces `nodeSelector` for `unstale watch`.
  nodeSelector: {}
  # -- Replaces `tolerations` for `unstale watch`.
  tolerations: []
  # -- Replaces `affinity` for `unstale watch`.
  affinity: {}
  # -- Replaces `topologySpreadConstraints` for `unstale watch`.
  topologySpreadConstraints: []
  # -- Replaces `priorityClassName` for `unstale watch`.
  priorityClassName: ""

knative:
  # -- The fewest pods that Knative keeps for the functions. With 1, no event waits for a cold start.
  minScale: 0
  # -- The most pods. Each adds load on the API server, which more pods cannot make faster.
  maxScale: 5

argo:
  serviceAccount:
    # -- Creates the ServiceAccount of Argo's EventSources.
    create: true
    # -- Its name. The default ends in `-argo`. It is required if `create` is false.
    name: ""
    # -- Its annotations.
    annotations: {}
  # -- The user of Argo's pods, whose images name none. Set it to `auto` on OpenShift, which picks its own.
  runAsUser: 9731
  # -- Gives the bus volumes, as in `volumeSize: 1Gi`. Without them, Argo's pods need a restart if all three of the bus's are replaced at once.
  persistence: {}

monitoring:
  # -- Creates a PodMonitor and alert rules for the Prometheus Operator, and a dashboard for Grafana.
  enabled: false
  # -- The labels that your Prometheus selects on.
  labels: {}
  # -- Where your readers find `docs/operate/runbooks.md`. Each alert's `runbook_url` is this with the alert's anchor.
  runbookUrl: docs/operate/runbooks.md

networkPolicy:
  # -- Creates a NetworkPolicy for Unstale's pods.
  enabled: true
  # -- The namespaces that may reach the pods, besides home and the usual ones of Prometheus and Knative.
  extraNamespaces: []
  egress:
    # -- Lets the pods reach only DNS, the API server, the home namespace and Knative Eventing.
    enabled: false
    # -- The CIDRs of the API server's endpoints. Without any, its ports are open to every address.
    apiServerCIDRs: []
    # -- The ports of those endpoints.
    apiServerPorts: [443, 6443]
    # -- Further egress rules, such as for the receivers of notifications.
    extraRules: []

# -- Labels for the pods of both processes.
podLabels: {}
# -- Annotations for the pods of both processes.
podAnnotations: {}
# -- For the pods of both processes. Knative takes this and the next five only with its feature flags.
nodeSelector: {}
# -- For the pods of both processes.
tolerations: []
# -- For the pods of both processes.
affinity: {}
# -- For the pods of both processes.
topologySpreadConstraints: []
# -- For the pods of both processes.
priorityClassName: ""
# -- For the pods of both processes.
podSecurityContext: {}
# -- Merged into the containers' context, which meets the Pod Security level `restricted`.
securityContext: {}
# -- Variables for both processes. One with the name of a shipped variable replaces it.
extraEnv: []
# -- Volumes for the pods of both processes.
extraVolumes: []
# -- Where their containers mount them.
extraVolumeMounts: []

# -- Labels for every object and pod.
commonLabels: {}
# -- Annotations for every object.
commonAnnotations: {}
# -- Further objects. One that is given as text is a template.
extraObjects: []
