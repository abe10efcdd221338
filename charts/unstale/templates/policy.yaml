{{- with include "unstale.policy" . | fromJson -}}
  {{- $metadata := dict "name" "unstale" "namespace" $.Release.Namespace -}}
  {{- include "unstale.print" (list $ (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" .)) -}}
{{- end }}
