apiVersion: v1
kind: Secret
metadata:
  name: mailer-config
  namespace: default
type: Opaque
stringData:
  config.yaml: |
    smtp:
      host: "smtp.example.com"
      port: 587
      password: "say \"no\": \\#1"
    footer: |
      The Shop
      1 Example Street
