# A bundle of CAs named corp, and a ConfigMap that is kept filled with it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: example-root
  # A bundle's sources are in Unstale's own namespace.
  namespace: unstale-system
  labels:
    bundle.unstale.dev/corp: "true"
data:
  # Its private key was thrown away. Put your own CA here.
  root.pem: |
    -----BEGIN CERTIFICATE-----
    MIIBRDCB66ADAgECAhQ7cCJPdZ+sEDoyQv/iyrC3vBwnlzAKBggqhkjOPQQDAjAX
    MRUwEwYDVQQDDAxFeGFtcGxlIFJvb3QwIBcNMjYxMjI1MTIzMTA2WhgPMjA5OTAx
    MDEwMDAwMDBaMBcxFTATBgNVBAMMDEV4YW1wbGUgUm9vdDBZMBMGByqGSM49AgEG
    CCqGSM49AwEHA0IABKIcI56OkS6iV0Aa/y5vU681Ql4MlR0eSGXN4QhFernMRGPc
    XeIzZJXi4R0RigztJuDRmUI70BYro5ICDPe/grSjEzARMA8GA1UdEwEB/wQFMAMB
    Af8wCgYIKoZIzj0EAwIDSAAwRQIgT+rPNN1Q4G7GWuWe8+sozYl6ZGs17NQV45n8
    9lpnk10CIQC2ZVIrRMLHLtlFyi/WtLboEQ3/u+ikeMTFh6ClmxaNDA==
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: Namespace
metadata:
  name: payments
---
# Leave the data out, even empty keys: Unstale writes ca-bundle.crt and truststore.p12.
apiVersion: v1
kind: ConfigMap
metadata:
  name: trust
  namespace: payments
  labels:
    unstale.dev/inject-bundle: corp
  annotations:
    unstale.dev/formats: pem, pkcs12
    # A CA that leaves the sources stays trusted for this long.
    unstale.dev/overlap: 7d
