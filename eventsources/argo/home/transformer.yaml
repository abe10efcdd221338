apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: unstale-home
replacements:
  - source: {kind: ServiceAccount, name: unstale-argo, fieldPath: metadata.namespace}
    targets:
      # The label spares an overlay's own Sensors.
      - select: {kind: Sensor, labelSelector: app.kubernetes.io/name=unstale}
        fieldPaths: [spec.triggers.*.template.http.url]
        options: {delimiter: ., index: 1}
