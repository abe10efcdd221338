{{/* Applies the values to an object. */}}

{{/* Prints an object with the chart's labels. Takes the root and the object. */}}
{{- define "unstale.print" -}}
  {{- $root := first . -}}
  {{- $metadata := (last .).metadata -}}
  {{- $ours := dict
    "app.kubernetes.io/name" "unstale"
    "app.kubernetes.io/instance" $root.Release.Name
    "app.kubernetes.io/version" $root.Chart.AppVersion
    "app.kubernetes.io/managed-by" $root.Release.Service
    "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63)
  -}}
  {{- include "unstale.merge" (list $metadata "labels" (merge $ours $root.Values.commonLabels)) -}}
  {{- include "unstale.merge" (list $metadata "annotations" $root.Values.commonAnnotations) -}}
  {{- printf "\n---\n%s" (toYaml (last .)) -}}
{{- end -}}

{{/* Adds entries to a map within another; those that are there stay. Takes the outer map, the key and the entries. */}}
{{- define "unstale.merge" -}}
  {{- if last . -}}
    {{- $_ := set (first .) (index . 1) (merge (get (first .) (index . 1) | default dict) (last .)) -}}
  {{- end -}}
{{- end -}}

{{/* Changes the pod template of the functions, or of `unstale watch`. Takes the root and the template. */}}
{{- define "unstale.pod" -}}
  {{- $root := first . -}}
  {{- $values := $root.Values -}}
  {{- $template := last . -}}
  {{- $pod := $template.spec -}}
  {{- $container := first $pod.containers -}}
  {{- $isWatch := eq $container.name "watch" -}}

  {{- include "unstale.merge" (list $template.metadata "labels" (merge dict $values.podLabels $values.commonLabels)) -}}
  {{- with $values.podAnnotations -}}
    {{- $_ := set $template.metadata "annotations" (merge dict . ($template.metadata.annotations | default dict)) -}}
  {{- end -}}
  {{- $fields := pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" -}}
  {{- range $name, $value := set $fields "securityContext" $values.podSecurityContext -}}
    {{- if $value -}}{{- $_ := set $pod $name $value -}}{{- end -}}
  {{- end -}}
  {{- $_ := set $pod "volumes" (concat $pod.volumes ($values.extraVolumes | default list)) -}}

  {{- $tag := $values.image.tag | default $root.Chart.AppVersion | toJson | trimAll "\"" -}}
  {{- $image := printf "%s:%s" (required "image.repository must name the image" $values.image.repository) $tag -}}
  {{- $_ := set $container "image" (list $image $values.image.digest | compact | join "@") -}}
  {{- with $values.image.pullPolicy -}}{{- $_ := set $container "imagePullPolicy" . -}}{{- end -}}
  {{- $_ := set $container "resources" ($isWatch | ternary $values.watch.resources $values.resources | default dict) -}}
  {{- range $name, $value := $values.securityContext -}}{{- $_ := set $container.securityContext $name $value -}}{{- end -}}
  {{- $_ := set $container "volumeMounts" (concat $container.volumeMounts ($values.extraVolumeMounts | default list)) -}}

  {{- $added := $values.extraEnv | default list -}}
  {{- if and $isWatch (ne $values.eventSource "watch") -}}
    {{- $added = append $added (dict "name" "UNSTALE_METRICS_ONLY" "value" "true") -}}
  {{- end -}}
  {{- $env := $container.env -}}
  {{- range $shipped := $container.env -}}
    {{- range $added -}}{{- if eq .name $shipped.name -}}{{- $env = without $env $shipped -}}{{- end -}}{{- end -}}
  {{- end -}}
  {{- $_ := set $container "env" (concat $env $added) -}}
{{- end -}}
