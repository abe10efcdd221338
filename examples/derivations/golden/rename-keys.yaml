apiVersion: v1
kind: Secret
metadata:
  name: broker-login
  namespace: default
type: kubernetes.io/basic-auth
stringData:
  password: made-up
  username: shop
data:
  krb5.keytab: BQIAAAD//g==
