{{- if eq .Values.eventSource "argo" }}
{{- $name := include "unstale.fullname" . }}
{{- range $source := include "unstale.sources" . | fromJsonArray }}
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: {{ $name }}-{{ .name }}
  namespace: {{ quote $.Release.Namespace }}
  {{- include "unstale.metadata" $ | nindent 2 }}
spec:
  eventBusName: {{ $name }}
  template:
    {{- include "unstale.argoPod" $ | nindent 4 }}
    container:
      {{- include "unstale.argoContainer" $ | nindent 6 }}
  dependencies:
    {{- range .kinds }}
    - {name: {{ .plural }}, eventSourceName: {{ $name }}-{{ $source.name }}, eventName: {{ .plural }}}
    {{- end }}
  # Each dependency has its own trigger, since one that names an absent dependency crashes the Sensor.
  # Argo retries only with all three of atLeastOnce, retryStrategy and policy.
  # The payload is a reference only. A deletion that Argo notices late has its object under body.Obj.
  triggers:
    {{- range .kinds }}
    - atLeastOnce: true
      retryStrategy: {steps: 6, duration: 1s, factor: 2}
      policy: {status: {allow: [200, 204]}}
      template:
        name: {{ .plural }}
        conditions: {{ .plural }}
        http:
          {{- include "unstale.argoRequest" (list $ .plural "dev.unstale.changed") | nindent 10 }}
          payload:
            - {dest: apiVersion, src: {dependencyName: {{ .plural }}, value: {{ list .group (include "unstale.servedVersion" (list $ .)) | compact | join "/" }}}}
            - {dest: kind, src: {dependencyName: {{ .plural }}, value: {{ .kind }}}}
            {{- if .namespaced }}
            - {dest: namespace, src: {dependencyName: {{ .plural }}, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            {{- end }}
            - {dest: name, src: {dependencyName: {{ .plural }}, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    {{- end }}
{{- end }}
{{- end }}
