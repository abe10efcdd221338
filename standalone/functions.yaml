# `make chart` writes this file from charts/unstale.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/component: functions
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  # More are safe: the functions keep no state and need no leader.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: unstale
      app.kubernetes.io/component: functions
  template:
    metadata:
      labels:
        app.kubernetes.io/component: functions
        app.kubernetes.io/name: unstale
    spec:
      # UNSTALE_REQUEST_SECONDS, 25 s for the last API call, and slack.
      terminationGracePeriodSeconds: 75
      containers:
        - name: unstale
          args: [serve]
          env:
            - name: UNSTALE_OWN_NAMESPACE
              value: "true"
            - name: UNSTALE_THREADS
              value: "16"
            - name: UNSTALE_WORKERS
              value: "1"
            - name: UNSTALE_REQUEST_SECONDS
              value: "45"
            - name: UNSTALE_SWEEP_AT_START
              value: "true"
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
          image: unstale
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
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
      serviceAccountName: unstale
      enableServiceLinks: false
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 32Mi}
---
# The same address as the Knative Service has, so that Argo's Sensors work with either.
apiVersion: v1
kind: Service
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
spec:
  selector:
    app.kubernetes.io/name: unstale
    app.kubernetes.io/component: functions
  ports:
    - {name: http, port: 80, targetPort: http}
