# Pulls fields out of JSON and out of a kubeconfig's current context.
apiVersion: unstale.dev/v1
kind: Derivation
metadata: {name: remote-access}
spec:
  inputs:
    remote: {kind: Secret, name: remote}
  target: {kind: Secret, name: remote-access}
  data:
    project: "{{ (remote['account.json'] | fromjson).project_id }}"
  dataFrom: |
    {% set config = remote.kubeconfig | fromyaml %}
    {% set context = (config.contexts | selectattr('name', 'eq', config['current-context']) | first).context %}
    {% set cluster = (config.clusters | selectattr('name', 'eq', context.cluster) | first).cluster %}
    {{ {'server': cluster.server, 'ca.crt': cluster['certificate-authority-data'] | b64decode} }}
    {{ {'token': (config.users | selectattr('name', 'eq', context.user) | first).user.token} }}
---
# Sample inputs. Every password and key here is made up.
apiVersion: v1
kind: Secret
metadata: {name: remote}
stringData:
  account.json: '{"type": "service_account", "project_id": "shop-prod"}'
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: shop
    contexts:
      - name: shop
        context: {cluster: remote, user: shop}
    clusters:
      - name: remote
        cluster:
          server: https://api.example.com:6443
          certificate-authority-data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJSVENCNjZBREFnRUNBaFJNZ3pVLzhWOWpLMzNFZVIrNjdxaE5FcVVRRFRBS0JnZ3Foa2pPUFFRREFqQVgKTVJVd0V3WURWUVFEREF4RmVHRnRjR3hsSUZKdmIzUXdJQmNOTWpZd01UQXhNREF3TURBd1doZ1BNakV5TmpBeApNREV3TURBd01EQmFNQmN4RlRBVEJnTlZCQU1NREVWNFlXMXdiR1VnVW05dmREQlpNQk1HQnlxR1NNNDlBZ0VHCkNDcUdTTTQ5QXdFSEEwSUFCQ0lGZjRvZXF3OHZjSCs2cEF6OWUrUmczMHFCdXc5VXRsZ1kvbnBWRlUxTjV2ZksKR0FjM3RYeG1tM1h2QXdibENqQmxRVVZHS0JkZWF3bU9uZU8vVFgrakV6QVJNQThHQTFVZEV3RUIvd1FGTUFNQgpBZjh3Q2dZSUtvWkl6ajBFQXdJRFNRQXdSZ0loQUpOMGdrWndyS3cwNm9nOXFibU9YY0R0VERsV2VGL2RIYVQvCkZ2eS9vNG1yQWlFQWp0amlHcDZrR3VHVmtlUzRIaDBnRm9pWlpISkNoYnhBQkpQOGxPRGpEL289Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
    users:
      - name: shop
        user: {token: made-up-token}
