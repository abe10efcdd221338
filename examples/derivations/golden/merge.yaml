apiVersion: v1
kind: Secret
metadata:
  name: all-registries
  namespace: default
type: kubernetes.io/dockerconfigjson
stringData:
  ".dockerconfigjson": '{"auths":{"team.example.com":{"auth":"c2hvcDp0ZWFt"},"vendor.example.net":{"auth":"c2hvcDp2ZW5kb3I="}}}'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-env
  namespace: default
data:
  LOG_LEVEL: info
  WORKERS: "8"
