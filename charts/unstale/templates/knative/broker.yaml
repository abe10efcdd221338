{{- if eq .Values.layout "knative" }}
# The default Broker stores nothing, but it holds the sender until the Trigger has delivered or given up.
# `unstale watch` relies on that to send again, so do not make the channel asynchronous.
apiVersion: eventing.knative.dev/v1
kind: Broker
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
{{- end }}
