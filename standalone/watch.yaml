# `make chart` writes this file from charts/unstale.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unstale-watch
  namespace: unstale-system
  labels:
    app.kubernetes.io/component: watch
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: unstale
      app.kubernetes.io/component: watch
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
            - name: K_SINK
              value: http://unstale/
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
