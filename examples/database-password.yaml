# A password is kept in one namespace, copied to another, and its reader restarts when it changes.
apiVersion: v1
kind: Namespace
metadata:
  name: database
---
apiVersion: v1
kind: Namespace
metadata:
  name: orders
  annotations:
    # Without this consent, nothing is copied in.
    unstale.dev/accept-from: database
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: database
  labels:
    unstale.dev/mirror: "true"
  annotations:
    unstale.dev/to: orders
    unstale.dev/keys: password
stringData:
  password: example
  admin-password: stays-in-this-namespace
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: orders
  labels:
    unstale.dev/rollout: "true"
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: busybox
          command: [sleep, infinity]
          env:
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef: {name: db, key: password}
