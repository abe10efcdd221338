{{- include "unstale.checkPolicy" . }}
{{- /* A policy that is gone stops all writes. So one that the release made stays, empty, once the values have none. */}}
{{- $data := include "unstale.policy" . | fromJson }}
{{- $present := lookup "v1" "ConfigMap" .Release.Namespace "unstale" }}
{{- $owned := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $present) .Release.Name }}
{{- /* Uninstalling takes the policy away, but leaves the ledger that remembers it. */}}
{{- $missed := and .Release.IsInstall (not $present) (lookup "v1" "ConfigMap" .Release.Namespace "unstale-ledger-policy") }}
{{- if or $data $owned $missed }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: unstale
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}
