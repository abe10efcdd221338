# For the Prometheus Operator, with either layout. docs/operate/monitoring.md has the way for a plain Prometheus.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - dashboard.yaml
  - pod-monitor.yaml
  - rules.yaml
