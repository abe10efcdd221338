apiVersion: v1
kind: Secret
metadata:
  name: pull-secret
  namespace: default
type: kubernetes.io/dockerconfigjson
stringData:
  ".dockerconfigjson": '{"auths":{"registry.example.com":{"auth":"c2hvcCtjaTptYWRlLXVwLXRva2Vu"}}}'
