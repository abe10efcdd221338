{{- range .Values.extraObjects }}
{{- $text := ternary . (toYaml .) (kindIs "string" .) }}
{{- if kindIs "string" . }}{{ $text = tpl . $ }}{{ end }}
{{- range regexSplit "(?m)^---\\s*$" $text -1 }}
  {{- $object := fromYaml . }}
  {{- $kind := print $object.apiVersion "/" $object.kind }}
  {{- /* `lookup` finds nothing under `helm template`, whose output other tools apply in their own order. */}}
  {{- if and (hasPrefix "unstale.dev/" $kind) (not ($.Capabilities.APIVersions.Has $kind)) (lookup "v1" "Namespace" "" "default") }}
    {{- fail (printf "extraObjects holds a %s, but the cluster does not serve that kind yet, and Helm resolves every kind before it installs a CRD. Install without that object first, and add it with helm upgrade." $object.kind) }}
  {{- end }}
{{- end }}
---
{{ $text }}
{{- end }}
