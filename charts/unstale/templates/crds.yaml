{{- /* They are templates so that an upgrade brings them up to date. */}}
{{- if and .Values.crds.install (not (.Values.components).namespaced) }}
{{- /* Deleting a CRD deletes every object of its kind. Argo CD does not run Helm, and has its own word. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range include "unstale.components" . | fromJsonArray | compact }}
{{- range $path, $_ := $.Files.Glob (printf "files/%s/*.yaml" .) }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $crd.metadata.name }}
  {{- include "unstale.metadataWith" (dict "root" $ "annotations" $keep) | nindent 2 }}
spec:
  {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
