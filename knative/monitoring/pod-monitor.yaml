# `make chart` writes this file from charts/unstale.
# Pods are scraped directly: a scrape through the Knative Service would keep it from scaling to zero.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: unstale}
  podMetricsEndpoints:
    # So that `namespace` stays that of the target that a series names.
    - port: http
      honorLabels: true
    # Knative's name for the container's port.
    - port: user-port
