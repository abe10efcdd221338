{{- /* Each role of files/rights.yaml whose component is on, with its binding. */}}
{{- if include "unstale.clusterRoles" . }}
{{- $on := include "unstale.components" . | fromJsonArray }}
{{- range (.Files.Get "files/rights.yaml" | fromYaml).roles }}
{{- if and (has .component $on) (or (ne .account "argo") (eq $.Values.eventSource "argo")) }}
{{- include "unstale.role" (list $ . (empty .home | ternary "" $.Release.Namespace)) }}
{{- end }}
{{- end }}
{{- end }}
