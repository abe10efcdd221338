# Only the home namespace and Prometheus reach the pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: unstale
  namespace: unstale-system
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: unstale}
  # No egress rule: the API server's address differs in each cluster, and no selector matches it.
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
