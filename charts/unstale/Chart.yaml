apiVersion: v2
name: unstale
description: Keeps what a cluster derives from ConfigMaps, Secrets and the Proxy equal to its source
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [configmap, secret, rollout, certificates]
