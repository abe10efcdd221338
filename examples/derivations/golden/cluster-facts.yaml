apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
  namespace: default
data:
  CACHE: cache.default.svc:6379
  REGION: eu-north-1
