{{- if eq .Values.layout "knative" }}
{{- $functions := list . "functions" }}
{{- $labels := dict "app.kubernetes.io/component" "functions" "networking.knative.dev/visibility" "cluster-local" }}
{{- $scale := dict
  "autoscaling.knative.dev/min-scale" ((.Values.knative).minScale | default 0 | toString)
  "autoscaling.knative.dev/max-scale" ((.Values.knative).maxScale | default 5 | toString)
  "autoscaling.knative.dev/window" "20s"
}}
# Without the label for its visibility, the Service is public wherever Knative has a domain.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadataWith" (dict "root" . "labels" $labels) | nindent 2 }}
spec:
  template:
    metadata:
      labels:
        {{- include "unstale.podLabels" $functions | nindent 8 }}
      # An idle pod stays for the window, and 30 s more. A shorter one would make each poll of a rollout a cold start.
      annotations:
        {{- merge dict (.Values.podAnnotations | default dict) $scale | toYaml | nindent 8 }}
    spec:
      # UNSTALE_THREADS times UNSTALE_WORKERS, so that events queue where the autoscaler sees them.
      containerConcurrency: {{ include "unstale.concurrency" . }}
      # UNSTALE_REQUEST_SECONDS, 25 s for the last API call, and slack. It is the grace period too.
      timeoutSeconds: 75
      containers:
        - name: unstale
          args: [serve]
          env:
            {{- include "unstale.functionsEnv" . | nindent 12 }}
          ports:
            - containerPort: 8080
          # With no period, Knative probes as fast as it can during a cold start.
          readinessProbe:
            httpGet: {path: /readyz}
          livenessProbe:
            httpGet: {path: /healthz}
            periodSeconds: 20
            timeoutSeconds: 10
          {{- include "unstale.container" $functions | nindent 10 }}
      {{- include "unstale.pod" $functions | nindent 6 }}
{{- end }}
