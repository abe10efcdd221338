{{/* The rules of a role in the table, without those that only functions which are off need. Takes the root and the role. */}}
{{- define "unstale.rules" -}}
{{- $chosen := include "unstale.policyList" (list (first .) "functions") | fromJsonArray }}
{{- range (last .).rules }}
{{- $needed := or (not .functions) (not $chosen) (has "all" $chosen) }}
{{- range .functions }}{{ $needed = or $needed (has . $chosen) }}{{ end }}
{{- if $needed }}
  {{- with .functions }}
  # For {{ join ", " . }}.
  {{- end }}
  - apiGroups: [{{ .group | default "\"\"" }}]
    resources: [{{ join ", " .resources }}]
    {{- with .name }}
    resourceNames: [{{ . }}]
    {{- end }}
    verbs: [{{ join ", " .verbs }}]
{{- end }}
{{- end }}
{{- end }}

{{/* A role and its binding, unless it would be empty. Takes the root, the role, and its namespace or nothing. */}}
{{- define "unstale.role" -}}
{{- $root := first . }}
{{- $role := index . 1 }}
{{- $namespace := last . }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $name := list (include "unstale.fullname" $root) $role.name | compact | join "-" }}
{{- with include "unstale.rules" (list $root $role) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "unstale.metadata" $root | nindent 2 }}
rules:{{ . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "unstale.metadata" $root | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "unstale.account" (list $root $role.account) }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}
{{- end }}

{{/* The namespaces that get Roles with the component `namespaced`. As JSON. */}}
{{- define "unstale.listedNamespaces" -}}
{{- $listed := include "unstale.policyList" (list . "only-namespaces") | fromJsonArray }}
{{- if or (not $listed) (has "everywhere" $listed) (regexMatch "[*?!]" (join "," $listed)) }}
  {{- fail "the component namespaced needs the names of its namespaces in policy.only-namespaces" }}
{{- end }}
{{- if ne .Values.eventSource "watch" }}
  {{- fail "the component namespaced needs the eventSource watch; the others watch the whole cluster" }}
{{- end }}
{{- append $listed .Release.Namespace | uniq | toJson }}
{{- end }}
