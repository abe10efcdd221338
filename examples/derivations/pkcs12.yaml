# A key store and a trust store for Java.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: java-stores}
spec:
  inputs:
    tls: {kind: Secret, name: java-tls}
    store: {kind: Secret, name: store-password}
  target: {kind: Secret, name: java-stores}
  data:
    keystore.p12: "{{ tls['tls.crt'] | pkcs12(key=tls['tls.key'], password=store.password, alias='web') }}"
    truststore.p12: "{{ tls['ca.crt'] | pkcs12 }}"
---
# And back again. One Derivation's target may be another's input.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: from-java}
spec:
  inputs:
    stores: {kind: Secret, name: java-stores}
    store: {kind: Secret, name: store-password}
  target: {kind: Secret, name: from-java, type: kubernetes.io/tls}
  data:
    tls.crt: "{{ stores['keystore.p12'] | frompkcs12(store.password) | pem('certificates') }}"
    tls.key: "{{ stores['keystore.p12'] | frompkcs12(store.password) | pem('key') }}"
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: java-tls}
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
---
apiVersion: v1
kind: Secret
metadata: {name: store-password}
stringData:
  password: changeit
