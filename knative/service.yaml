apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: unstale
  namespace: unstale-system
  labels:
    # Without this the Service is public wherever Knative has a domain.
    networking.knative.dev/visibility: cluster-local
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: unstale
        app.kubernetes.io/component: functions
      annotations:
        autoscaling.knative.dev/min-scale: "0"
        # Each pod adds load on the API server, which more pods cannot make faster.
        autoscaling.knative.dev/max-scale: "5"
    spec:
      serviceAccountName: unstale
      enableServiceLinks: false
      # UNSTALE_THREADS times UNSTALE_WORKERS, so that events queue where the autoscaler sees them.
      containerConcurrency: 16
      # UNSTALE_REQUEST_SECONDS, 25 s for the last API call, and slack. It is the grace period too.
      timeoutSeconds: 75
      containers:
        - name: unstale
          image: unstale
          args: [serve]
          env:
            # Home is the pod's namespace. Knative refuses fieldRef without a feature flag.
            - {name: UNSTALE_OWN_NAMESPACE, value: "true"}
            - {name: UNSTALE_THREADS, value: "16"}
            - {name: UNSTALE_WORKERS, value: "1"}
            - {name: UNSTALE_REQUEST_SECONDS, value: "45"}
          ports:
            - containerPort: 8080
          # With no period, Knative probes as fast as it can during a cold start.
          readinessProbe:
            httpGet: {path: /readyz}
          livenessProbe:
            httpGet: {path: /healthz}
            periodSeconds: 20
            timeoutSeconds: 10
          # Measured; docs/install.md has the figures. The limit fits 16 large requests at once.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          # On the container, because the pod's needs a feature flag. No user id: OpenShift picks its own.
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
