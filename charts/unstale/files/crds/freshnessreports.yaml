# `make chart` copies this from functions/unstale/crds/freshnessreports.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: freshnessreports.unstale.dev
spec:
  group: unstale.dev
  scope: Namespaced
  names:
    kind: FreshnessReport
    listKind: FreshnessReportList
    plural: freshnessreports
    singular: freshnessreport
    shortNames: [fresh]
    categories: [unstale]
  versions:
    - name: v1
      served: true
      storage: true
      # No status subresource: Unstale writes the whole object, in one request.
      additionalPrinterColumns:
        - {name: Result, type: string, jsonPath: .status.result}
        - {name: Not-Fresh, type: integer, jsonPath: .status.notFresh}
        - {name: Worst, type: string, jsonPath: ".status.targets[0].target.name"}
        - {name: Reason, type: string, jsonPath: ".status.targets[0].reason"}
        - {name: Since, type: date, jsonPath: ".status.targets[0].since"}
        - {name: Cause, type: string, priority: 1, jsonPath: ".status.targets[0].cause"}
      schema:
        openAPIV3Schema:
          description: >-
            What is not fresh in this namespace. Unstale writes it only when it changes, so it does not show that
            sweeps have stopped; `unstale check -n` does.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              type: object
              properties:
                result:
                  description: The worst among the targets.
                  type: string
                  enum: [fresh, stale, waiting, unknown]
                counts:
                  description: The number of targets in each state.
                  type: object
                  additionalProperties: {type: integer}
                notFresh:
                  description: The number of targets that are not fresh, listed or not.
                  type: integer
                lastSweep:
                  description: The time of the last sweep before this report was written.
                  type: string
                  format: date-time
                targets:
                  description: What is not fresh, the worst first.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    required: [state, since]
                    properties:
                      function: {type: string}
                      target:
                        description: Absent where a search failed.
                        type: object
                        required: [apiVersion, kind, name]
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                      state: {type: string}
                      reason: {type: string, description: One word.}
                      withheld: {type: string, description: The write that audit mode has not made.}
                      cause: {type: string, description: A sentence.}
                      remedy: {type: string, description: What to run next.}
                      since: {type: string, format: date-time, description: Since when it is in this state.}
                      until: {type: string, format: date-time, description: When its wait ends.}
                      sources:
                        description: What it is derived from, leaving out other namespaces.
                        type: array
                        items:
                          type: object
                          required: [apiVersion, kind, name]
                          properties:
                            apiVersion: {type: string}
                            kind: {type: string}
                            namespace: {type: string}
                            name: {type: string}
