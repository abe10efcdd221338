# A Deployment that restarts when a key that it reads changes.
apiVersion: v1
kind: Namespace
metadata:
  name: hello
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: hello
data:
  greeting: Hello
  notes: The pods do not read this key.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: hello
  labels:
    unstale.dev/rollout: "true"
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: busybox
          command: [sh, -c, 'echo "$GREETING"; sleep infinity']
          env:
            - name: GREETING
              valueFrom:
                configMapKeyRef: {name: settings, key: greeting}
