# An image pull Secret from a login.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: pull-secret}
spec:
  inputs:
    robot: {kind: Secret, name: robot}
  target: {kind: Secret, name: pull-secret, type: kubernetes.io/dockerconfigjson}
  data:
    .dockerconfigjson: >-
      {{ {'auths': {robot.registry: {'auth': (robot.username ~ ':' ~ robot.token) | b64encode}}} | tojson }}
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: robot}
stringData:
  registry: registry.example.com
  username: shop+ci
  token: made-up-token
