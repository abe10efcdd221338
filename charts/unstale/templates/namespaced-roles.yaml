{{- if has "namespaced" (include "unstale.components" . | fromJsonArray) -}}
  {{- $listed := include "unstale.policyList" (list . "only-namespaces") | fromJsonArray -}}
  {{- if or (not $listed) (has "everywhere" $listed) (regexMatch "[*?!\\[]" (join "," $listed)) -}}
    {{- fail "the component namespaced needs the names of its namespaces in policy.only-namespaces" -}}
  {{- end -}}
  {{- if ne .Values.eventSource "watch" -}}
    {{- fail "the component namespaced needs the eventSource watch; the others watch the whole cluster" -}}
  {{- end -}}
  {{- $roles := list "roles" -}}
  {{- if has "hosted-trust" (include "unstale.components" . | fromJsonArray) -}}
    {{- $roles = append $roles "hosted-trust" -}}
  {{- end -}}
  {{- range $namespace := append $listed .Release.Namespace | uniq -}}
    {{- range $roles -}}
      {{- range include "unstale.read" (list $ (printf "knative/components/namespaced/%s.yaml" .)) | fromJsonArray -}}
        {{- $_ := set .metadata "namespace" $namespace -}}
        {{- include "unstale.print" (list $ .) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end }}
