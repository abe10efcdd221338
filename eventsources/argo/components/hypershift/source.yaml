apiVersion: argoproj.io/v1alpha1
kind: EventSource
metadata:
  name: unstale-hypershift
  namespace: unstale-system
spec:
  eventBusName: unstale
  template:
    serviceAccountName: unstale-argo
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  resource:
    hostedclusters:
      namespace: ""
      group: hypershift.openshift.io
      version: v1beta1
      resource: hostedclusters
      eventTypes: [ADD, UPDATE, DELETE]
    nodepools:
      namespace: ""
      group: hypershift.openshift.io
      version: v1beta1
      resource: nodepools
      eventTypes: [ADD, UPDATE, DELETE]
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata:
  name: unstale-hypershift
  namespace: unstale-system
  labels: {app.kubernetes.io/name: unstale}
spec:
  eventBusName: unstale
  template:
    securityContext: {runAsNonRoot: true, runAsUser: 9731, seccompProfile: {type: RuntimeDefault}}
    container:
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  dependencies:
    - {name: hostedclusters, eventSourceName: unstale-hypershift, eventName: hostedclusters}
    - {name: nodepools, eventSourceName: unstale-hypershift, eventName: nodepools}
  triggers:
    - atLeastOnce: true
      retryStrategy: &retries {steps: 6, duration: 1s, factor: 2}
      policy: &accepted {status: {allow: [200, 204]}}
      template:
        name: hostedclusters
        conditions: hostedclusters
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          headers: &headers
            Content-Type: application/json
            ce-specversion: "1.0"
            ce-source: /argo-events/unstale
            ce-type: dev.unstale.changed
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: hostedclusters, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: hostedclusters, value: hypershift.openshift.io/v1beta1}}
            - {dest: kind, src: {dependencyName: hostedclusters, value: HostedCluster}}
            - {dest: namespace, src: {dependencyName: hostedclusters, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: hostedclusters, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
    - atLeastOnce: true
      retryStrategy: *retries
      policy: *accepted
      template:
        name: nodepools
        conditions: nodepools
        http:
          url: http://unstale.unstale-system.svc/
          timeout: 90
          headers: *headers
          dynamicHeaders:
            - {dest: ce-id, src: {dependencyName: nodepools, contextKey: id}}
          payload:
            - {dest: apiVersion, src: {dependencyName: nodepools, value: hypershift.openshift.io/v1beta1}}
            - {dest: kind, src: {dependencyName: nodepools, value: NodePool}}
            - {dest: namespace, src: {dependencyName: nodepools, dataKey: "[body.metadata,body.Obj.metadata].0.namespace"}}
            - {dest: name, src: {dependencyName: nodepools, dataKey: "[body.metadata,body.Obj.metadata].0.name"}}
