{{- if eq .Values.eventSource "argo" }}
{{- $name := include "unstale.fullname" . }}
{{- range include "unstale.sources" . | fromJsonArray }}
---
# Each object goes to the EventBus whole, old and new, with any password in it. No setting of Argo strips the data.
apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: {{ $name }}-{{ .name }}
  namespace: {{ quote $.Release.Namespace }}
  {{- include "unstale.metadata" $ | nindent 2 }}
spec:
  eventBusName: {{ $name }}
  template:
    serviceAccountName: {{ include "unstale.account" (list $ "argo") }}
    {{- include "unstale.argoPod" $ | nindent 4 }}
    container:
      {{- include "unstale.argoContainer" $ | nindent 6 }}
  resource:
    {{- range .kinds }}
    {{ .plural }}:
      namespace: ""
      group: {{ .group | default "\"\"" }}
      version: {{ include "unstale.servedVersion" (list $ .) }}
      resource: {{ .plural }}
      eventTypes: [ADD, UPDATE, DELETE]
      {{- if eq .kind "Deployment" }}
      # On Knative, scaling to zero changes our own Deployment, and that event would wake us again.
      filter:
        labels: [{key: serving.knative.dev/service, operation: "!=", value: {{ $name }}}]
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
