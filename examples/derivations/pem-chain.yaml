# Splits one PEM file, whose blocks may be in any order, and joins the parts as a server wants them.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: web-tls}
spec:
  inputs:
    bought: {kind: Secret, name: bought}
  target: {kind: Secret, name: web-tls, type: kubernetes.io/tls}
  data:
    tls.crt: "{{ bought.pem | pem('leaf') }}{{ bought.pem | pem('intermediates') }}"
    tls.key: "{{ bought.pem | pem('key') }}"
    ca.crt: "{{ bought.pem | pem('root') }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: bought}
stringData:
  pem: |
    -----BEGIN CERTIFICATE-----
    MIIBRTCB66ADAgECAhRMgzU/8V9jK33EeR+67qhNEqUQDTAKBggqhkjOPQQDAjAX
    MRUwEwYDVQQDDAxFeGFtcGxlIFJvb3QwIBcNMjYwMTAxMDAwMDAwWhgPMjEyNjAx
    MDEwMDAwMDBaMBcxFTATBgNVBAMMDEV4YW1wbGUgUm9vdDBZMBMGByqGSM49AgEG
    CCqGSM49AwEHA0IABCIFf4oeqw8vcH+6pAz9e+Rg30qBuw9UtlgY/npVFU1N5vfK
    GAc3tXxmm3XvAwblCjBlQUVGKBdeawmOneO/TX+jEzARMA8GA1UdEwEB/wQFMAMB
    Af8wCgYIKoZIzj0EAwIDSQAwRgIhAJN0gkZwrKw06og9qbmOXcDtTDlWeF/dHaT/
    Fvy/o4mrAiEAjtjiGp6kGuGVkeS4Hh0gFoiZZHJChbxABJP8lODjD/o=
    -----END CERTIFICATE-----
    -----BEGIN PRIVATE KEY-----
    MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgezwdUWRkKYb8Iylb
    EMeiurAvTprWVywTkZ2azcwPY12hRANCAAQ1gYc1dlOWQEGNSYUjWEbohRUjECFf
    Cxk9is4VVyVGA10rojGheit05UrDogB8IGmiTc5FJsW7QX5hI8OBC4qv
    -----END PRIVATE KEY-----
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
