# A CA from a Secret in a ConfigMap, as PEM and in base64 for a caBundle field.
# With a ConfigMap as target, templates see only those keys of a Secret that hold nothing but certificates.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: webhook-ca}
spec:
  inputs:
    tls: {kind: Secret, name: webhook-tls}
  target: {kind: ConfigMap, name: webhook-ca}
  data:
    service-ca.crt: "{{ tls['ca.crt'] }}"
    caBundle: "{{ tls['ca.crt'] | b64encode }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: webhook-tls}
type: kubernetes.io/tls
stringData:
  tls.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBSzCB8aADAgECAhRDLdkPsEx6hhvQzrBiHQSfbWRs1zAKBggqhkjOPQQDAjAd
    MRswGQYDVQQDDBJFeGFtcGxlIElzc3VpbmcgQ0EwIBcNMjYwMTAxMDAwMDAwWhgP
    MjEyNjAxMDEwMDAwMDBaMBoxGDAWBgNVBAMMD3dlYi5leGFtcGxlLmNvbTBZMBMG
    ByqGSM49AgEGCCqGSM49AwEHA0IABDWBhzV2U5ZAQY1JhSNYRuiFFSMQIV8LGT2K
    zhVXJUYDXSuiMaF6K3TlSsOiAHwgaaJNzkUmxbtBfmEjw4ELiq+jEDAOMAwGA1Ud
    EwEB/wQCMAAwCgYIKoZIzj0EAwIDSQAwRgIhAOmZYI+35i6Dg4mpA0RZAm76vaIo
    C6mL+qRSsHcTNdSTAiEArLvuEiSshUFlvew1RYDC3H6jYtTa9W5UPvqyFHzmh+Q=
    -----END CERTIFICATE-----
    -----BEGIN CERTIFICATE-----
    MIIBSTCB8aADAgECAhRyTVNIGanl1Jt9uaSZkgZzpGbTFjAKBggqhkjOPQQDAjAX
    MRUwEwYDVQQDDAxFeGFtcGxlIFJvb3QwIBcNMjYwMTAxMDAwMDAwWhgPMjEyNjAx
    MDEwMDAwMDBaMB0xGzAZBgNVBAMMEkV4YW1wbGUgSXNzdWluZyBDQTBZMBMGByqG
    SM49AgEGCCqGSM49AwEHA0IABBkgZiH11c7jHk+9QOCBm9KUhh/hGtosTao3+YZl
    MGrwUmQgEiSytt586Bhdc/ECG1y5b4qTm69zcFfO9d3gOtajEzARMA8GA1UdEwEB
    /wQFMAMBAf8wCgYIKoZIzj0EAwIDRwAwRAIgEv+jNQ4+opon9TBwdK53hqbp1xIH
    7gzUnMsTvwIMnuICIH2SeAHn9/3oM0AhhSKjRi8dQdnu4xAa/3rPGkhZuzpI
    -----END CERTIFICATE-----
  tls.key: |
    -----BEGIN PRIVATE KEY-----
    MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgezwdUWRkKYb8Iylb
    EMeiurAvTprWVywTkZ2azcwPY12hRANCAAQ1gYc1dlOWQEGNSYUjWEbohRUjECFf
    Cxk9is4VVyVGA10rojGheit05UrDogB8IGmiTc5FJsW7QX5hI8OBC4qv
    -----END PRIVATE KEY-----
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
