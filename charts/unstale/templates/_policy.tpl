{{/* The policy's data: every value as text, and a list joined. As JSON. */}}
{{- define "unstale.policy" -}}
{{- $data := dict }}
{{- range $key, $value := .Values.policy }}
  {{- if kindIs "slice" $value }}
    {{- /* As empty text, an empty list would mean the default, which for `functions` is all of them. */}}
    {{- $_ := set $data $key (join (eq $key "window" | ternary "; " ", ") $value | default (eq $key "functions" | ternary "none" "")) }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- $_ := set $data $key (kindIs "string" $value | ternary $value (toJson $value)) }}
  {{- end }}
{{- end }}
{{- toJson $data }}
{{- end }}

{{/* The items of a list in the policy, in lower case. Takes the root and the key. As JSON. */}}
{{- define "unstale.policyList" -}}
{{- $text := get (include "unstale.policy" (first .) | fromJson) (last .) | lower -}}
{{ regexSplit "[,\\s]+" (regexReplaceAll "\\s*=\\s*" $text "=") -1 | compact | uniq | toJson }}
{{- end }}

{{/* Refuses what the schema cannot see: how the items of a list go together, the length of a duration, and time zones. */}}
{{- define "unstale.checkPolicy" -}}
{{- $table := .Files.Get "files/policy-forms.yaml" | fromYaml }}
{{- range $key, $text := include "unstale.policy" . | fromJson }}
  {{- $form := get $table.forms $key }}
  {{- $fits := and (regexMatch $form.pattern $text) (not (and $form.refused (regexMatch $form.refused $text))) }}
  {{- if eq $form.check "duration" }}
    {{- $seconds := 0.0 }}
    {{- range regexFindAll "[0-9]+ *[a-z]" (lower $text) -1 }}
      {{- $seconds = addf $seconds (mulf (regexFind "[0-9]+" .) (get (dict "d" 86400 "h" 3600 "m" 60 "s" 1) (regexFind "[a-z]" .))) }}
    {{- end }}
    {{- $fits = and $fits (le $seconds (float64 $table.longestSeconds)) }}
  {{- else if eq $form.check "window" }}
    {{- range regexSplit "[;\\r\\n]" (lower $text) -1 }}
      {{- $times := list }}
      {{- range regexFindAll "[0-9]+:[0-9]+" . -1 }}{{ $times = append $times (trimPrefix "0" .) }}{{ end }}
      {{- $zone := regexFind "\\S+$" (trim .) }}
      {{- $fits = and $fits (or (not $zone) (and (has $zone (splitList " " $table.timeZones)) (ne (first $times) (last $times)))) }}
    {{- end }}
  {{- end }}
  {{- if not $fits }}
    {{- fail (printf "policy.%s is %q, which would stop all writes. It must be %s." $key $text $form.description) }}
  {{- end }}
{{- end }}
{{- end }}
