apiVersion: v1
kind: Secret
metadata:
  name: shop-repository
  namespace: default
  labels:
    argocd.argoproj.io/secret-type: repository
type: Opaque
stringData:
  password: "0123456789"
  type: git
  url: https://git.example.com/shop.git
  username: shop-bot
---
apiVersion: v1
kind: Secret
metadata:
  name: shop-values
  namespace: default
  labels:
    reconcile.fluxcd.io/watch: Enabled
type: Opaque
stringData:
  values.yaml: |
    git:
      branch: main
      token: "0123456789"
    hosts:
      - shop.example.com
    replicas: 2
