apiVersion: v1
kind: ConfigMap
metadata:
  name: unstale
  namespace: unstale-system
data:
  # Add the namespaces to work in, and apply roles.yaml in each.
  only-namespaces: unstale-system
