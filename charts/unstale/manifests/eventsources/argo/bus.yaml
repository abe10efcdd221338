apiVersion: argoproj.io/v1alpha1
kind: EventBus
metadata:
  name: unstale
  namespace: unstale-system
spec:
  jetstream:
    # An entry in the Argo Events controller's own list of versions, not an image tag.
    version: latest
    replicas: 3
    # Events hold whole objects, and a sweep makes an old one useless. The default is a week.
    streamConfig: |
      maxAge: 1h
