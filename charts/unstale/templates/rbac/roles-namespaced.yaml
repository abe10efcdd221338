{{- /* With the component `namespaced`, these take the place of every ClusterRole. */}}
{{- if (.Values.components).namespaced }}
{{- $on := include "unstale.components" . | fromJsonArray }}
{{- $roles := (.Files.Get "files/rights.yaml" | fromYaml).namespacedRoles }}
{{- range $namespace := include "unstale.listedNamespaces" . | fromJsonArray }}
{{- range $roles }}
{{- if and (has .component $on) (include "unstale.unlessFalse" ($.Values.rbac).create) }}
{{- include "unstale.role" (list $ . $namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
