apiVersion: v2
name: unstale
description: Keeps what a cluster derives from ConfigMaps, Secrets and the Proxy equal to its source
type: application
# `make chart` copies both versions from pyproject.toml.
version: 0.2.0
appVersion: 0.2.0
# The CRDs have validation rules, which older API servers ignore.
kubeVersion: ">=1.25.0-0"
keywords: [configmap, secret, rollout, certificates]
