# Stops direct connections to the pods. Knative's gateway and the Broker still take events from any pod.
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
                  # Knative, and the gateways that it is usually installed with
                  - knative-serving
                  - knative-eventing
                  - knative-serving-ingress
                  - kourier-system
                  - istio-system
                  - contour-internal
                  # Prometheus
                  - monitoring
                  - openshift-user-workload-monitoring
