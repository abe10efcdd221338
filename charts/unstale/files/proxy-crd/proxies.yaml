# `make chart` copies this from knative/components/proxy-crd/crd.yaml.
# A Proxy with the fields of OpenShift's. It has a group of its own, because Helm charts take
# the group config.openshift.io as the sign that they run on OpenShift.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proxies.unstale.dev
spec:
  group: unstale.dev
  scope: Cluster
  names: {kind: Proxy, listKind: ProxyList, plural: proxies, singular: proxy}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          description: The cluster's outbound proxy. Unstale reads the one named cluster.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name == 'cluster'
              message: only the Proxy named cluster is read
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                httpProxy:
                  description: The proxy for HTTP requests, as an http URL. Empty means none.
                  type: string
                httpsProxy:
                  description: The proxy for HTTPS requests, as an http or https URL. Empty means none.
                  type: string
                noProxy:
                  description: Host names, domains, addresses and CIDRs to reach directly, joined by commas, or * for all.
                  type: string
                readinessEndpoints:
                  description: Accepted so that an OpenShift manifest applies. Unstale does not probe them.
                  type: array
                  items: {type: string}
                trustedCA:
                  description: Accepted so that an OpenShift manifest applies. Supply the proxy's CA as a bundle source.
                  type: object
                  properties:
                    name: {type: string}
            status:
              description: Read only with the setting proxy-from=status, for a controller of your own to fill.
              type: object
              properties:
                httpProxy: {type: string}
                httpsProxy: {type: string}
                noProxy: {type: string}
