{{- if eq .Values.layout "standalone" }}
{{- $functions := list . "functions" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" (dict "app.kubernetes.io/component" "functions")) | nindent 2 }}
spec:
  # More are safe: the functions keep no state and need no leader.
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "unstale.selector" $functions | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "unstale.podLabels" $functions | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      # UNSTALE_REQUEST_SECONDS, 25 s for the last API call, and slack.
      terminationGracePeriodSeconds: 75
      containers:
        - name: unstale
          args: [serve]
          env:
            {{- include "unstale.functionsEnv" . | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          {{- include "unstale.container" $functions | nindent 10 }}
      {{- include "unstale.pod" $functions | nindent 6 }}
{{- end }}
