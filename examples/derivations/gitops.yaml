# Objects that Argo CD and Flux find by their labels.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: shop-repository}
spec:
  inputs:
    git: {kind: Secret, name: git}
  target:
    kind: Secret
    name: shop-repository
    labels: {argocd.argoproj.io/secret-type: repository}
  data:
    type: git
    url: https://git.example.com/shop.git
    username: "{{ git.username | trim }}"
    password: "{{ git.token | trim }}"
---
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: shop-values}
spec:
  inputs:
    base: {kind: ConfigMap, name: base-values}
    git: {kind: Secret, name: git}
  target:
    kind: Secret
    name: shop-values
    labels: {reconcile.fluxcd.io/watch: Enabled}
  data:
    values.yaml: |
      {{ base['values.yaml'] | fromyaml | merge({'git': {'token': git.token | trim}}) | toyaml }}
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: git}
stringData:
  username: shop-bot
  token: "0123456789"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: base-values}
data:
  values.yaml: |
    replicas: 2
    git:
      branch: main
    hosts: [shop.example.com]
