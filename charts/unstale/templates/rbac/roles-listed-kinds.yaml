{{- /* The rights on the further kinds that the policy lists. A plural that is guessed wrongly grants nothing, and `unstale doctor` says so. */}}
{{- if include "unstale.unlessFalse" (.Values.rbac).create }}
{{- $table := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $ofFunctions := list }}
{{- $ofWatch := list }}
{{- range $key, $setting := $table.listedKinds }}
  {{- range without (include "unstale.policyList" (list $ $key) | fromJsonArray) "none" }}
    {{- $text := splitList "=" . | first }}
    {{- $parts := contains "/" $text | ternary (splitList "/" $text | reverse) (splitList "." (get $table.knownKinds $text | default $text)) }}
    {{- $group := list }}
    {{- range rest $parts }}{{ if not (regexMatch "^v[0-9]+((alpha|beta)[0-9]+)?$" .) }}{{ $group = append $group . }}{{ end }}{{ end }}
    {{- $rule := dict "group" (join "." $group) "resources" (list (print (first $parts | trimSuffix "s") "s")) }}
    {{- $ofFunctions = append $ofFunctions (merge (dict) $rule $setting) }}
    {{- $ofWatch = append $ofWatch (merge (dict "verbs" (list "get" "list" "watch")) $rule $setting) }}
  {{- end }}
{{- end }}
{{- $namespaces := list "" }}
{{- if (.Values.components).namespaced }}{{ $namespaces = include "unstale.listedNamespaces" . | fromJsonArray }}{{ end }}
{{- range $namespaces }}
{{- include "unstale.role" (list $ (dict "name" "listed-kinds" "account" "functions" "rules" $ofFunctions) .) }}
{{- include "unstale.role" (list $ (dict "name" "watch-listed-kinds" "account" "watch" "rules" $ofWatch) .) }}
{{- end }}
{{- end }}
