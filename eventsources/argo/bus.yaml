# `make chart` writes this file from charts/unstale.
apiVersion: argoproj.io/v1alpha1
kind: EventBus
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  jetstream:
    # An entry in the Argo Events controller's own list of versions, not an image tag.
    version: latest
    replicas: 3
    # An update holds the old and the new object, in base64. The default of 1 MB loses those of large objects.
    maxPayload: 8MB
    # Events hold whole objects, and a sweep makes an old one useless. The default is a week.
    streamConfig: |
      maxAge: 1h
    # Without `persistence`, the stream is lost if all three pods go at once. Argo makes it again only when the pods of
    # the EventSources and Sensors are restarted.
    securityContext: {runAsNonRoot: true, runAsUser: 9731, fsGroup: 9731, seccompProfile: {type: RuntimeDefault}}
    containerTemplate:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    reloaderContainerTemplate:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    metricsContainerTemplate:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
