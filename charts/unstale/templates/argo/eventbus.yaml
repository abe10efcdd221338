{{- if eq .Values.eventSource "argo" }}
apiVersion: argoproj.io/v1alpha1
kind: EventBus
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  jetstream:
    # An entry in the Argo Events controller's own list of versions, not an image tag.
    version: latest
    replicas: 3
    # An update holds the old and the new object, in base64. The default of 1 MB loses those of large objects.
    maxPayload: 8MB
    # Events hold whole objects, and a sweep makes an old one useless. The default is a week.
    streamConfig: |
      maxAge: 1h
    # Without `persistence`, the stream is lost if all three pods go at once. Argo makes it again only when the pods of
    # the EventSources and Sensors are restarted.
    {{- with (.Values.argo).persistence }}
    persistence: {{ toJson . }}
    {{- end }}
    {{- include "unstale.argoPod" . | nindent 4 }}
    {{- range list "containerTemplate" "reloaderContainerTemplate" "metricsContainerTemplate" }}
    {{ . }}:
      {{- include "unstale.argoContainer" $ | nindent 6 }}
    {{- end }}
{{- end }}
