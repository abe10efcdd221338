{{- if eq .Values.eventSource "argo" }}
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: {{ include "unstale.fullname" . }}-sweep
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  eventBusName: {{ include "unstale.fullname" . }}
  template:
    {{- include "unstale.argoPod" $ | nindent 4 }}
    container:
      {{- include "unstale.argoContainer" $ | nindent 6 }}
  dependencies:
    - {name: sweep, eventSourceName: {{ include "unstale.fullname" . }}-sweep, eventName: sweep}
  triggers:
    - atLeastOnce: true
      retryStrategy: {steps: 9, duration: 2s, factor: 1}
      policy: {status: {allow: [200, 204]}}
      template:
        name: sweep
        conditions: sweep
        http:
          {{- include "unstale.argoRequest" (list . "sweep" "dev.knative.sources.ping") | nindent 10 }}
          payload:
            - {dest: eventTime, src: {dependencyName: sweep, dataKey: eventTime}}
{{- end }}
