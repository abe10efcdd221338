{{- if eq .Values.layout "standalone" }}
# The same address as the Knative Service has, so that Argo's Sensors work with either.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "unstale.selector" (list . "functions") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
