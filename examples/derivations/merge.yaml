# Merges several objects. A selector gives a list, ordered by name, and the later entry wins.
# A registry's login is replaced whole.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: all-registries}
spec:
  inputs:
    logins:
      kind: Secret
      selector: {matchLabels: {example.com/pull: "true"}}
  target: {kind: Secret, name: all-registries, type: kubernetes.io/dockerconfigjson}
  data:
    .dockerconfigjson: >-
      {{ logins | map('attr', '.dockerconfigjson') | map('fromjson') | merge | tojson }}
---
# dataFrom gives a key for each entry of the maps that it prints.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: app-env}
spec:
  inputs:
    layers:
      kind: ConfigMap
      selector: {matchLabels: {example.com/env: app}}
  target: {kind: ConfigMap, name: app-env}
  dataFrom: "{{ layers | merge }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: team, labels: {example.com/pull: "true"}}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"team.example.com": {"auth": "c2hvcDp0ZWFt"}}}'
---
apiVersion: v1
kind: Secret
metadata: {name: vendor, labels: {example.com/pull: "true"}}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"vendor.example.net": {"auth": "c2hvcDp2ZW5kb3I="}}}'
---
apiVersion: v1
kind: ConfigMap
metadata: {name: 10-defaults, labels: {example.com/env: app}}
data:
  LOG_LEVEL: info
  WORKERS: "2"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: 20-production, labels: {example.com/env: app}}
data:
  WORKERS: "8"
