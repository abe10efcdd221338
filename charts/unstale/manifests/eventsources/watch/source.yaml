# Knative gives the container K_SINK, K_CE_OVERRIDES and, if the Broker has TLS, K_CA_CERTS.
apiVersion: sources.knative.dev/v1
kind: ContainerSource
metadata:
  name: unstale-watch
  namespace: unstale-system
spec:
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: unstale
        app.kubernetes.io/component: watch
    spec:
      serviceAccountName: unstale-watch
      enableServiceLinks: false
      containers:
        - name: watch
          image: unstale
          args: [watch]
          env:
            - {name: UNSTALE_OWN_NAMESPACE, value: "true"}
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
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 256Mi}
          # No user id: the image has one, and OpenShift picks its own.
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 32Mi}
