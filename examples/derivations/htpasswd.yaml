# An htpasswd file with a line for each key, and one bare hash such as Argo CD wants.
# The salts are stable, so the result changes only when a password does.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: basic-auth}
spec:
  inputs:
    users: {kind: Secret, name: users}
  target: {kind: Secret, name: basic-auth}
  data:
    auth: |-
      {% for name, password in users | items -%}
      {{ password | htpasswd(name) }}
      {% endfor %}
    admin.password: "{{ users.admin | bcrypt }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: users}
stringData:
  admin: made-up-one
  guest: made-up-two
