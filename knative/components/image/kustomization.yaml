# The one place that names the image. Set newName to where you pushed it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - name: unstale
    newName: unstale
    newTag: 0.2.0
