# The release's namespace is Unstale's home: it holds the policy and Unstale's own records.
# The objects' names are fixed, since `unstale doctor` and `unstale replay` look for them.

# standalone: two Deployments. knative: a Knative Service behind a Broker.
layout: standalone
# watch, apiserversource (needs the layout knative) or argo (needs Argo Events 1.9.7 or later).
eventSource: watch

image:
  repository: unstale
  # By default the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

# Becomes the ConfigMap `unstale`; docs/settings.md lists the keys. Until you set one, that ConfigMap is yours to manage.
# The rights of a function that `functions` leaves out are left out too.
policy: {}
#   functions: [rollout, mirror]
#   max-rollouts: 3

# Optional rights, by name; docs/install.md lists them. A component for another project's kinds is on by itself if the
# cluster serves them. `helm template` cannot see that, so name them there. The rights over nodes, `node-proxy` and
# `hosted-trust`, are on only if you name them.
components: {}
#   openshift: true
#   node-proxy: true

crds:
  # Unstale's own kinds, and the rights for them.
  enabled: true
  # false if something else installs the CRDs. Uninstalling never deletes them.
  install: true

# A PodMonitor and alert rules, for the Prometheus Operator.
monitoring:
  enabled: false
  # Those that your Prometheus selects on.
  labels: {}

networkPolicy:
  enabled: true
  # Who may reach the pods, besides the home namespace and the usual ones of Prometheus and Knative.
  extraNamespaces: []

# For the functions. Knative scales them by itself, so the first two hold only for the layout standalone.
replicaCount: 1
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
serviceAccount:
  annotations: {}

# For `unstale watch`.
watch:
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 256Mi}

# For the pods of both. Knative takes those about scheduling, and podSecurityContext, only with its feature flags.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
podSecurityContext: {}
# Merged into a context that meets the Pod Security level `restricted`.
securityContext: {}
# One with the name of a shipped variable replaces it.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# For every object.
commonLabels: {}
commonAnnotations: {}
# More objects, as they are. One that is given as text is a template.
extraObjects: []
