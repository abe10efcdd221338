# A ConfigMap is copied to two namespaces. The second gets a new version only once the first has run on it.
apiVersion: v1
kind: Namespace
metadata:
  name: shop-staging
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-prod
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: features
  # A source in the home namespace needs no consent.
  namespace: unstale-system
  labels:
    unstale.dev/mirror: "true"
  annotations:
    unstale.dev/to: shop-*
    unstale.dev/first: shop-staging
data:
  CHECKOUT: classic
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop-staging
  labels:
    unstale.dev/rollout: "true"
  annotations:
    # How long its new pods have to stay up. Make it longer than your program takes to fail.
    unstale.dev/bake: 10s
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels:
        app: shop
        # Only for the demo's cluster, where it tells the stand-in for the kubelet what the command below does.
        demo.unstale.example/crashes-on: broken
    spec:
      containers:
        - name: shop
          image: busybox
          command: [sh, -c, 'test "$CHECKOUT" != broken && exec sleep infinity']
          envFrom:
            - configMapRef: {name: features}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop-prod
  labels:
    unstale.dev/rollout: "true"
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels:
        app: shop
        # Only for the demo's cluster, where it tells the stand-in for the kubelet what the command below does.
        demo.unstale.example/crashes-on: broken
    spec:
      containers:
        - name: shop
          image: busybox
          command: [sh, -c, 'test "$CHECKOUT" != broken && exec sleep infinity']
          envFrom:
            - configMapRef: {name: features}
