# The functions.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstale
  namespace: unstale-system
---
# The event source, which only reads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstale-watch
  namespace: unstale-system
