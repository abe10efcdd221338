{{/* What the values choose. Each of these prints JSON. */}}

{{/* The policy's data: every value as text, and a list joined with commas. */}}
{{- define "unstale.policy" -}}
  {{- $data := dict -}}
  {{- range $key, $value := .Values.policy -}}
    {{- if kindIs "slice" $value -}}
      {{- /* As empty text, an empty list would mean the default, which for `functions` is all of them. */ -}}
      {{- $_ := set $data $key (join ", " $value | default (eq $key "functions" | ternary "none" "")) -}}
    {{- else if not (kindIs "invalid" $value) -}}
      {{- $_ := set $data $key (kindIs "string" $value | ternary $value (toJson $value)) -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $data -}}
{{- end -}}

{{/* The items of a list in the policy. Takes the root and the key. */}}
{{- define "unstale.policyList" -}}
  {{- $text := get (include "unstale.policy" (first .) | fromJson) (last .) -}}
  {{- regexSplit "[,\\s]+" (lower $text) -1 | compact | toJson -}}
{{- end -}}

{{/* The names of the components that are on. */}}
{{- define "unstale.components" -}}
  {{- $on := dict "crds" .Values.crds.enabled "knative-services" (eq .Values.layout "knative") -}}
  {{- range $name, $kinds := (.Files.Get "manifests/index.yaml" | fromYaml).detectedBy -}}
    {{- range $kinds -}}
      {{- if $.Capabilities.APIVersions.Has . -}}{{- $_ := set $on $name true -}}{{- end -}}
    {{- end -}}
  {{- end -}}
  {{- range $name, $wanted := .Values.components -}}
    {{- if kindIs "bool" $wanted -}}{{- $_ := set $on $name $wanted -}}{{- end -}}
  {{- end -}}
  {{- $names := list -}}
  {{- range $name, $isOn := $on -}}{{- if $isOn -}}{{- $names = append $names $name -}}{{- end -}}{{- end -}}
  {{- toJson $names -}}
{{- end -}}

{{/* The files of manifests/ to install. */}}
{{- define "unstale.files" -}}
  {{- $index := .Files.Get "manifests/index.yaml" | fromYaml -}}
  {{- $source := printf "eventsources/%s" .Values.eventSource -}}
  {{- $standalone := eq .Values.layout "standalone" -}}
  {{- $watches := eq .Values.eventSource "watch" -}}
  {{- if and $standalone (eq .Values.eventSource "apiserversource") -}}
    {{- fail "the eventSource apiserversource needs the layout knative" -}}
  {{- end -}}

  {{- $folders := list .Values.layout -}}
  {{- if not (and $standalone $watches) -}}{{- $folders = append $folders $source -}}{{- end -}}
  {{- if .Values.monitoring.enabled -}}{{- $folders = append $folders "knative/monitoring" -}}{{- end -}}
  {{- range include "unstale.components" . | fromJsonArray -}}
    {{- $folders = concat $folders (list (print "knative/components/" .) (print $source "/components/" .)) -}}
  {{- end -}}

  {{- $files := list -}}
  {{- range $folders -}}{{- $files = concat $files (get $index.files . | default list) -}}{{- end -}}
  {{- /* The alerts rest on the metrics of `unstale watch`, even where it sends no events. */ -}}
  {{- if and .Values.monitoring.enabled (not $watches) -}}{{- $files = append $files "standalone/watch.yaml" -}}{{- end -}}
  {{- uniq $files | toJson -}}
{{- end -}}

{{/* The names of the roles that only functions which are off would need. */}}
{{- define "unstale.unusedRoles" -}}
  {{- $functions := include "unstale.policyList" (list . "functions") | fromJsonArray -}}
  {{- $unused := list -}}
  {{- if and $functions (not (has "all" $functions)) -}}
    {{- range $role, $users := (.Files.Get "manifests/index.yaml" | fromYaml).onlyFor -}}
      {{- $needed := false -}}
      {{- range $users -}}{{- $needed = or $needed (has . $functions) -}}{{- end -}}
      {{- if not $needed -}}{{- $unused = append $unused $role -}}{{- end -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $unused -}}
{{- end -}}

{{/* The objects of one file of manifests/, in the release's namespace. Takes the root and the file. */}}
{{- define "unstale.read" -}}
  {{- $root := first . -}}
  {{- $objects := list -}}
  {{- range regexSplit "(?m)^---\\s*$" ($root.Files.Get (print "manifests/" (last .))) -1 -}}
    {{- $objects = append $objects (fromYaml .) -}}
  {{- end -}}
  {{- $bundles := "certificates.k8s.io/v1" -}}
  {{- if and (contains "/cluster-trust-bundles/source" (last .)) (not ($root.Capabilities.APIVersions.Has (print $bundles "/ClusterTrustBundle"))) ($root.Capabilities.APIVersions.Has (print $bundles "beta1/ClusterTrustBundle")) -}}
    {{- $objects = toJson $objects | replace $bundles (print $bundles "beta1") | replace "\"version\":\"v1\"" "\"version\":\"v1beta1\"" | fromJsonArray -}}
  {{- end -}}
  {{- /* Replaced in JSON, where a name such as 123 stays text. */ -}}
  {{- compact $objects | toJson | replace "unstale-system" $root.Release.Namespace -}}
{{- end -}}
