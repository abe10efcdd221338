# Points the Sensors at the functions in their own namespace. An overlay that sets `namespace:` lists this
# folder under `transformers:`, since Knative routes by a host name that holds the namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [transformer.yaml]
