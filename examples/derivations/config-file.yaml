# A configuration file with a password in it. tojson quotes any text safely for both JSON and YAML.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: mailer-config}
spec:
  inputs:
    mail: {kind: ConfigMap, name: mail}
    smtp: {kind: Secret, name: smtp}
  target: {kind: Secret, name: mailer-config}
  data:
    config.yaml: |
      smtp:
        host: {{ mail.host | trim | tojson }}
        port: {{ mail.port | default(587) | int }}
        password: {{ smtp.password | tojson }}
      footer: |
        {{ mail.footer | trim | indent(2) }}
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: ConfigMap
metadata: {name: mail}
data:
  host: smtp.example.com
  footer: |
    The Shop
    1 Example Street
---
apiVersion: v1
kind: Secret
metadata: {name: smtp}
stringData:
  password: 'say "no": \#1'
