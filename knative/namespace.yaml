# The home namespace also holds your sources, the policy and the ledger. It is in no kustomization,
# so that `kubectl delete -k` cannot take them with it.
apiVersion: v1
kind: Namespace
metadata:
  name: unstale-system
