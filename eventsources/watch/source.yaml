# `make chart` writes this file from charts/unstale.
# Knative gives the container K_SINK, K_CE_OVERRIDES and, if the Broker has TLS, K_CA_CERTS or a trust bundle.
apiVersion: sources.knative.dev/v1
kind: ContainerSource
metadata:
  name: unstale-watch
  namespace: unstale-system
  labels:
    app.kubernetes.io/component: watch
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  sink:
    ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: unstale}
  # Each sweep keeps a pod of the functions up for a minute. Two intervals still fit the 30 minutes that a report is valid.
  template:
    metadata:
      labels:
        app.kubernetes.io/component: watch
        app.kubernetes.io/name: unstale
    spec:
      containers:
        - name: watch
          args: [watch]
          env:
            - name: UNSTALE_OWN_NAMESPACE
              value: "true"
            - name: UNSTALE_SWEEP_INTERVAL
              value: 14m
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
          image: unstale
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 128Mi
          # No user id: the image has one, and OpenShift picks its own.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      serviceAccountName: unstale-watch
      enableServiceLinks: false
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 32Mi}
