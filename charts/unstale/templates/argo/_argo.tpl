{{/* Argo sets no security context, and its images name no user. The group lets the bus write to its volumes. */}}
{{- define "unstale.argoPod" -}}
{{- $user := (.Values.argo).runAsUser | default 9731 -}}
securityContext: {runAsNonRoot: true, {{ if ne (toString $user) "auto" }}runAsUser: {{ int64 $user }}, fsGroup: {{ int64 $user }}, {{ end }}seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "unstale.argoContainer" -}}
securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}

{{/* The request of a trigger, without its payload. Takes the root, the dependency and the type of the event. */}}
{{- define "unstale.argoRequest" -}}
url: http://{{ include "unstale.fullname" (first .) }}.{{ (first .).Release.Namespace }}.svc/
timeout: 90
# The HTTP trigger sends bare JSON; these headers make it a CloudEvent.
headers:
  Content-Type: application/json
  ce-specversion: "1.0"
  ce-source: /argo-events/unstale
  ce-type: {{ last . }}
dynamicHeaders:
  - {dest: ce-id, src: {dependencyName: {{ index . 1 }}, contextKey: id}}
{{- end }}
