{{/* What the pods have in common. Unless said otherwise, each takes the root and the process: functions or watch. */}}

{{- define "unstale.selector" -}}
app.kubernetes.io/name: {{ include "unstale.name" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Knative makes a ContainerSource's labels the selector of its Deployment, so no label here may change with a release. */}}
{{- define "unstale.podLabels" -}}
{{- $values := (first .).Values }}
{{- merge (include "unstale.selector" . | fromYaml) ($values.podLabels | default dict) ($values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* The fields of a pod beside its containers. */}}
{{- define "unstale.pod" -}}
{{- $values := (first .).Values }}
{{- $own := get $values (last .) | default dict -}}
serviceAccountName: {{ include "unstale.account" . }}
enableServiceLinks: false
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get $own $field | default (get $values $field) }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- with $values.podSecurityContext }}
securityContext:
  {{- toYaml . | nindent 2 }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {medium: Memory, sizeLimit: 32Mi}
  {{- with $values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The fields of a container that do not depend on the layout. */}}
{{- define "unstale.container" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $tag := $values.image.tag | default $root.Chart.AppVersion | toJson | trimAll "\"" }}
{{- $context := dict
  "runAsNonRoot" true
  "readOnlyRootFilesystem" true
  "allowPrivilegeEscalation" false
  "capabilities" (dict "drop" (list "ALL"))
  "seccompProfile" (dict "type" "RuntimeDefault")
}}
{{- range $name, $value := $values.securityContext }}{{ $_ := set $context $name $value }}{{ end -}}
image: {{ list (print $values.image.repository ":" $tag) $values.image.digest | compact | join "@" | quote }}
{{- with $values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
resources:
  {{- eq (last .) "watch" | ternary ($values.watch).resources $values.resources | default dict | toYaml | nindent 2 }}
# No user id: the image has one, and OpenShift picks its own.
securityContext:
  {{- toYaml $context | nindent 2 }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- with $values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The variables of a process. Takes the root, the process, and the shipped ones. Of two with one name, the later stays. */}}
{{- define "unstale.env" -}}
{{- $values := (first .).Values }}
{{- /* Home is the pod's namespace. Knative refuses a fieldRef without a feature flag. */}}
{{- $all := prepend (last .) (dict "name" "UNSTALE_OWN_NAMESPACE" "value" "true") }}
{{- $all = concat $all ($values.extraEnv | default list) ((get $values (index . 1) | default dict).extraEnv | default list) }}
{{- $latest := dict }}
{{- range $index, $entry := $all }}{{ $_ := set $latest $entry.name $index }}{{ end }}
{{- $env := list }}
{{- range $index, $entry := $all }}
  {{- if eq (get $latest $entry.name) $index }}{{ $env = append $env $entry }}{{ end }}
{{- end }}
{{- toYaml $env }}
{{- end }}

{{/* Takes the root. */}}
{{- define "unstale.functionsEnv" -}}
{{- $shipped := list
  (dict "name" "UNSTALE_THREADS" "value" ((.Values.functions).threads | default 16 | toString))
  (dict "name" "UNSTALE_WORKERS" "value" ((.Values.functions).workers | default 1 | toString))
  (dict "name" "UNSTALE_REQUEST_SECONDS" "value" "45")
  (dict "name" "UNSTALE_SWEEP_AT_START" "value" "true")
}}
{{- include "unstale.env" (list . "functions" $shipped) }}
{{- end }}

{{/* The threads times the workers, wherever they were set. Takes the root. */}}
{{- define "unstale.concurrency" -}}
{{- $events := 1 }}
{{- range include "unstale.functionsEnv" . | fromYamlArray }}
  {{- if has .name (list "UNSTALE_THREADS" "UNSTALE_WORKERS") }}
    {{- $events = mul $events (.value | toString | trim | atoi) }}
  {{- end }}
{{- end }}
{{- if or (lt $events 1) (gt $events 1000) }}
  {{- fail "on Knative, the threads and workers must be plain numbers whose product is from 1 to 1000, since containerConcurrency follows them" }}
{{- end }}
{{- $events }}
{{- end }}

{{/* The pod of `unstale watch`, for a Deployment or a ContainerSource. Takes the root and the shipped variables. */}}
{{- define "unstale.watchPod" -}}
{{- $root := first . }}
{{- $watch := list $root "watch" -}}
metadata:
  labels:
    {{- include "unstale.podLabels" $watch | nindent 4 }}
  {{- with $root.Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  containers:
    - name: watch
      args: [watch]
      env:
        {{- include "unstale.env" (append $watch (last .)) | nindent 8 }}
      ports:
        - {name: http, containerPort: 8080}
      # It is not ready while its sink cannot be reached, which is how `unstale doctor` learns of that.
      readinessProbe:
        httpGet: {path: /deliveryz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 20
        timeoutSeconds: 10
      {{- include "unstale.container" $watch | nindent 6 }}
  {{- include "unstale.pod" $watch | nindent 2 }}
{{- end }}
