# A kubeconfig that follows a ServiceAccount's token.
apiVersion: v1
kind: Namespace
metadata:
  name: pipelines
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: pipelines
  labels:
    unstale.dev/kubeconfig: "true"
  annotations:
    unstale.dev/kubeconfig-secret: deployer-kubeconfig
