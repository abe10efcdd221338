# `make chart` writes this file from charts/unstale.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: unstale}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values:
                  # Prometheus
                  - monitoring
                  - openshift-user-workload-monitoring
