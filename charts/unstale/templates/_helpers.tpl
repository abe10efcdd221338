{{/*
`helm upgrade --reuse-values` brings the defaults of the old chart in place of this one's. So wherever a template reads a value
that is newer than 0.1.0, it repeats the default, and a test holds the two together.
*/}}

{{- define "unstale.name" -}}
{{ .Values.nameOverride | default "unstale" }}
{{- end }}

{{- define "unstale.fullname" -}}
{{ .Values.fullnameOverride | default (include "unstale.name" .) }}
{{- end }}

{{/* The labels and annotations of an object. */}}
{{- define "unstale.metadata" -}}
{{ include "unstale.metadataWith" (dict "root" .) }}
{{- end }}

{{/* The same, with more. Takes `root`, `labels` and `annotations`. The commands find an installation by the last of our labels. */}}
{{- define "unstale.metadataWith" -}}
{{- $root := .root }}
{{- $ours := dict
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63)
  "app.kubernetes.io/name" (include "unstale.name" $root)
  "app.kubernetes.io/instance" $root.Release.Name
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "install.unstale.dev/name" (include "unstale.fullname" $root)
-}}
labels:
  {{- merge $ours (.labels | default dict) ($root.Values.commonLabels | default dict) | toYaml | nindent 2 }}
{{- with merge dict (.annotations | default dict) ($root.Values.commonAnnotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Prints something unless the value is false. */}}
{{- define "unstale.unlessFalse" -}}
{{ if ne (toString .) "false" }}true{{ end }}
{{- end }}

{{/* The name of an account. Takes the root and one of functions, watch and argo. */}}
{{- define "unstale.account" -}}
{{- $root := first . }}
{{- $isMain := eq (last .) "functions" }}
{{- $account := (ternary $root.Values (get $root.Values (last .) | default dict) $isMain).serviceAccount | default dict }}
{{- if not (or $account.name (include "unstale.unlessFalse" $account.create)) }}
  {{- fail (printf "%sserviceAccount.name must name the account, since the chart is not to create it" (ternary "" (print (last .) ".") $isMain)) }}
{{- end }}
{{- $account.name | default (print (include "unstale.fullname" $root) (ternary "" (print "-" (last .)) $isMain)) }}
{{- end }}

{{/* The names of the components that are on, with the empty name for what every installation has. As JSON. */}}
{{- define "unstale.components" -}}
{{- $on := dict "" true "crds" .Values.crds.enabled "knative-services" (eq .Values.layout "knative") }}
{{- range $name, $kinds := (.Files.Get "files/rights.yaml" | fromYaml).detectedBy }}
  {{- range $kinds }}
    {{- if $.Capabilities.APIVersions.Has . }}{{ $_ := set $on $name true }}{{ end }}
  {{- end }}
{{- end }}
{{- range $name, $wanted := .Values.components }}
  {{- if kindIs "bool" $wanted }}{{ $_ := set $on $name $wanted }}{{ end }}
{{- end }}
{{- $names := list }}
{{- range $name, $isOn := $on }}
  {{- if $isOn }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* Prints something if roles for the whole cluster are to be created. */}}
{{- define "unstale.clusterRoles" -}}
{{ if not (.Values.components).namespaced }}{{ include "unstale.unlessFalse" (.Values.rbac).create }}{{ end }}
{{- end }}

{{/* The version in which the cluster serves a watched kind. Takes the root and the kind. */}}
{{- define "unstale.servedVersion" -}}
{{- $root := first . }}
{{- $kind := last . }}
{{- $served := list }}
{{- range prepend ($kind.olderVersions | default list) $kind.version }}
  {{- if $root.Capabilities.APIVersions.Has (printf "%s/%s/%s" $kind.group . $kind.kind) }}{{ $served = append $served . }}{{ end }}
{{- end }}
{{- if $served }}
  {{- first $served }}
{{- else if and $kind.since (semverCompare (printf "<%s-0" $kind.since) ($root.Values.kubeVersion | default $root.Capabilities.KubeVersion.Version)) }}
  {{- first $kind.olderVersions }}
{{- else }}
  {{- $kind.version }}
{{- end }}
{{- end }}

{{/* The entries of the table's `sources` whose component is on. Takes the root. As JSON. */}}
{{- define "unstale.sources" -}}
{{- $on := include "unstale.components" . | fromJsonArray }}
{{- $sources := list }}
{{- range get (.Files.Get "files/rights.yaml" | fromYaml).sources .Values.eventSource }}
  {{- if has .component $on }}{{ $sources = append $sources . }}{{ end }}
{{- end }}
{{- toJson $sources }}
{{- end }}

{{- define "unstale.broker" -}}
ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: {{ include "unstale.fullname" . }}}
{{- end }}
