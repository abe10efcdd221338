# The recommended source. It finds the optional kinds by itself and schedules the sweeps.
# Its read-only account comes with ../../knative, whose components widen it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: unstale}
resources:
  - source.yaml
components:
  - ../../knative/components/image
