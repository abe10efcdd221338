# An image pull Secret from a login. trim drops the final newline of a value that came from a file.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: pull-secret}
spec:
  inputs:
    robot: {kind: Secret, name: robot}
  target: {kind: Secret, name: pull-secret, type: kubernetes.io/dockerconfigjson}
  data:
    .dockerconfigjson: >-
      {% set login = robot.username | trim ~ ':' ~ robot.token | trim -%}
      {{ {'auths': {robot.registry | trim: {'auth': login | b64encode}}} | tojson }}
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: robot}
stringData:
  registry: registry.example.com
  username: shop+ci
  token: made-up-token
