{{- /* Each optional API group has a source of its own, because one absent group makes a source exit without watching anything. */}}
{{- if eq .Values.eventSource "apiserversource" }}
{{- if ne .Values.layout "knative" }}{{ fail "the eventSource apiserversource needs the layout knative" }}{{ end }}
{{- range include "unstale.sources" . | fromJsonArray }}
---
apiVersion: sources.knative.dev/v1
kind: ApiServerSource
metadata:
  name: {{ include "unstale.fullname" $ }}-{{ .name }}
  namespace: {{ quote $.Release.Namespace }}
  {{- include "unstale.metadata" $ | nindent 2 }}
spec:
  # The mode Resource would send every Secret's data through the Broker.
  mode: Reference
  serviceAccountName: {{ include "unstale.account" (list $ "watch") }}
  {{- /* A source with a selector is restarted whenever a namespace is created. So cluster-scoped kinds have sources without one. */}}
  {{- if (first .kinds).namespaced }}
  namespaceSelector: {}
  {{- end }}
  resources:
    {{- range .kinds }}
    - {apiVersion: {{ list .group (include "unstale.servedVersion" (list $ .)) | compact | join "/" }}, kind: {{ .kind }}}
    {{- end }}
  sink:
    {{- include "unstale.broker" $ | nindent 4 }}
{{- end }}
{{- end }}
