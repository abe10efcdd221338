# `make chart` writes this file from charts/unstale.
# The functions run as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
---
# The event source runs as this account, which only reads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstale-watch
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
