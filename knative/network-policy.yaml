# `make chart` writes this file from charts/unstale.
# Stops direct connections to the pods. Knative's gateway and the Broker still take events from any pod.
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
