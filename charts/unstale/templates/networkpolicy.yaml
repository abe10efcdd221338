{{- if .Values.networkPolicy.enabled }}
{{- $onKnative := eq .Values.layout "knative" }}
{{- $egress := .Values.networkPolicy.egress | default dict }}
{{- if $onKnative }}
# Stops direct connections to the pods. Knative's gateway and the Broker still take events from any pod.
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "unstale.fullname" . }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unstale.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{ include "unstale.name" . }}}
  policyTypes: [Ingress{{ if $egress.enabled }}, Egress{{ end }}]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values:
                  {{- if $onKnative }}
                  # Knative, and the gateways that it is usually installed with
                  - knative-serving
                  - knative-eventing
                  - knative-serving-ingress
                  - kourier-system
                  - istio-system
                  - contour-internal
                  {{- end }}
                  # Prometheus
                  - monitoring
                  - openshift-user-workload-monitoring
                  {{- range .Values.networkPolicy.extraNamespaces }}
                  - {{ quote . }}
                  {{- end }}
  {{- if $egress.enabled }}
  egress:
    # DNS. OpenShift's pods answer on 5353.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 5353}
        - {protocol: TCP, port: 5353}
    # The API server, which no selector matches.
    - ports:
        {{- range $egress.apiServerPorts | default (list 443 6443) }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
      {{- with $egress.apiServerCIDRs }}
      to:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
    # The sink of `unstale watch`.
    - to:
        - podSelector: {}
        {{- if $onKnative }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: knative-eventing}
        {{- end }}
    {{- with $egress.extraRules }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- end }}
{{- end }}
