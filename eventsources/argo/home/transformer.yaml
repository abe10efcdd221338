apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: unstale-home
replacements:
  - source: {kind: ServiceAccount, name: unstale-argo, fieldPath: metadata.namespace}
    targets:
      - select: {kind: Sensor, labelSelector: app.kubernetes.io/name=unstale}
        fieldPaths: [spec.triggers.*.template.http.url]
        options: {delimiter: ., index: 1}
