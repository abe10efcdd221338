# Facts from other kinds of object. The policy has to allow them:
#   input-kinds: services, infrastructures.config.openshift.io
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: facts}
spec:
  inputs:
    cache: {apiVersion: v1, kind: Service, name: cache}
    cluster: {apiVersion: config.openshift.io/v1, kind: Infrastructure, name: cluster}
  target: {kind: ConfigMap, name: facts}
  data:
    CACHE: "{{ cache.metadata.name }}.{{ derivation.namespace }}.svc:{{ cache.spec.ports[0].port }}"
    REGION: "{{ cluster.status.platformStatus.aws.region }}"
---
# Sample inputs.
apiVersion: v1
kind: Service
metadata: {name: cache}
spec:
  ports: [{port: 6379}]
---
# OpenShift makes this one. Do not apply it to a real cluster.
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status:
  platformStatus: {type: AWS, aws: {region: eu-north-1}}
