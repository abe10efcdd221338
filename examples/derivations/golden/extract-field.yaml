apiVersion: v1
kind: Secret
metadata:
  name: remote-access
  namespace: default
type: Opaque
stringData:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBRTCB66ADAgECAhRMgzU/8V9jK33EeR+67qhNEqUQDTAKBggqhkjOPQQDAjAX
    MRUwEwYDVQQDDAxFeGFtcGxlIFJvb3QwIBcNMjYwMTAxMDAwMDAwWhgPMjEyNjAx
    MDEwMDAwMDBaMBcxFTATBgNVBAMMDEV4YW1wbGUgUm9vdDBZMBMGByqGSM49AgEG
    CCqGSM49AwEHA0IABCIFf4oeqw8vcH+6pAz9e+Rg30qBuw9UtlgY/npVFU1N5vfK
    GAc3tXxmm3XvAwblCjBlQUVGKBdeawmOneO/TX+jEzARMA8GA1UdEwEB/wQFMAMB
    Af8wCgYIKoZIzj0EAwIDSQAwRgIhAJN0gkZwrKw06og9qbmOXcDtTDlWeF/dHaT/
    Fvy/o4mrAiEAjtjiGp6kGuGVkeS4Hh0gFoiZZHJChbxABJP8lODjD/o=
    -----END CERTIFICATE-----
  project: shop-prod
  server: https://api.example.com:6443
  token: made-up-token
