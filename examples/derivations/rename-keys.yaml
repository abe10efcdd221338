# Picks and renames keys, and changes the type. A binary value passes through as it is.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: broker-login}
spec:
  inputs:
    issued: {kind: Secret, name: broker-issued}
    overrides: {kind: ConfigMap, name: broker-overrides, optional: true}
  target: {kind: Secret, name: broker-login, type: kubernetes.io/basic-auth}
  data:
    username: "{{ overrides.user | default(issued.USER) }}"
    password: "{{ issued.PASS }}"
    krb5.keytab: "{{ issued['user.keytab'] }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: broker-issued}
data:
  user.keytab: BQIAAAD//g==
stringData:
  USER: shop
  PASS: made-up
  ADMIN_PASS: not-for-the-app
