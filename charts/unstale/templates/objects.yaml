{{- /* The objects of manifests/, which are those of the kustomizations, with the values applied. */ -}}
{{- $namespaced := has "namespaced" (include "unstale.components" . | fromJsonArray) -}}
{{- $unusedRoles := include "unstale.unusedRoles" . | fromJsonArray -}}
{{- range $file := include "unstale.files" . | fromJsonArray -}}
  {{- range $object := include "unstale.read" (list $ $file) | fromJsonArray -}}
    {{- $wanted := true -}}
    {{- if dig "spec" "template" "spec" "containers" nil $object -}}
      {{- include "unstale.pod" (list $ .spec.template) -}}
    {{- end -}}
    {{- if hasPrefix "knative/monitoring/" $file -}}
      {{- include "unstale.merge" (list .metadata "labels" $.Values.monitoring.labels) -}}
    {{- end -}}

    {{- if and (eq .kind "Deployment") (eq .metadata.name "unstale") -}}
      {{- $_ := set .spec "replicas" $.Values.replicaCount -}}
    {{- else if and (eq .kind "ServiceAccount") (eq .metadata.name "unstale") -}}
      {{- include "unstale.merge" (list .metadata "annotations" $.Values.serviceAccount.annotations) -}}
    {{- else if eq .kind "NetworkPolicy" -}}
      {{- $wanted = $.Values.networkPolicy.enabled -}}
      {{- $names := first (last (first .spec.ingress).from).namespaceSelector.matchExpressions -}}
      {{- $_ := set $names "values" (concat $names.values ($.Values.networkPolicy.extraNamespaces | default list)) -}}
    {{- else if eq .kind "CustomResourceDefinition" -}}
      {{- $wanted = and $.Values.crds.install (not $namespaced) -}}
      {{- /* Deleting a CRD deletes every object of its kind. Argo CD does not run Helm, and has its own word. */ -}}
      {{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" -}}
      {{- include "unstale.merge" (list .metadata "annotations" $keep) -}}
    {{- else if regexMatch "Role(Binding)?$" .kind -}}
      {{- $wanted = not (or $namespaced (has (dig "roleRef" "name" .metadata.name $object) $unusedRoles)) -}}
    {{- end -}}

    {{- if $wanted -}}{{- include "unstale.print" (list $ $object) -}}{{- end -}}
  {{- end -}}
{{- end }}
