# `make chart` writes this file from charts/unstale.
# Without the label for its visibility, the Service is public wherever Knative has a domain.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    app.kubernetes.io/component: functions
    app.kubernetes.io/name: unstale
    install.unstale.dev/name: unstale
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/component: functions
        app.kubernetes.io/name: unstale
      # An idle pod stays for the window, and 30 s more. A shorter one would make each poll of a rollout a cold start.
      annotations:
        autoscaling.knative.dev/max-scale: "5"
        autoscaling.knative.dev/min-scale: "0"
        autoscaling.knative.dev/window: 20s
    spec:
      # UNSTALE_THREADS times UNSTALE_WORKERS, so that events queue where the autoscaler sees them.
      containerConcurrency: 16
      # UNSTALE_REQUEST_SECONDS, 25 s for the last API call, and slack. It is the grace period too.
      timeoutSeconds: 75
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
            - containerPort: 8080
          # With no period, Knative probes as fast as it can during a cold start.
          readinessProbe:
            httpGet: {path: /readyz}
          livenessProbe:
            httpGet: {path: /healthz}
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
