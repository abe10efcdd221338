# A connection URL, whatever characters the password holds. A final newline counts as one of them.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: db-url}
spec:
  inputs:
    db: {kind: ConfigMap, name: db}
    login: {kind: Secret, name: login}
  target: {kind: Secret, name: db-url}
  data:
    url: "postgres://app:{{ login.password | urlencode }}@{{ db.host | trim }}/shop"
    jdbc: "jdbc:postgresql://{{ db.host | trim }}/shop?{{ {'user': 'app', 'password': login.password} | urlencode }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: ConfigMap
metadata: {name: db}
data:
  host: db.example.com:5432
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: "p@ss/w:rd?#&+ 100%"
