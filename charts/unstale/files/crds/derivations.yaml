# `make chart` copies this from functions/unstale/crds/derivations.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: derivations.unstale.dev
spec:
  group: unstale.dev
  scope: Namespaced
  names:
    kind: Derivation
    listKind: DerivationList
    plural: derivations
    singular: derivation
    shortNames: [drv]
    categories: [unstale]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            Keeps a ConfigMap or Secret equal to what templates make of other objects. Whoever may create a
            Derivation can read and write the Secrets of its namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The inputs, the templates and the target.
              type: object
              required: [target]
              x-kubernetes-validations:
                - rule: (has(self.data) && size(self.data) > 0) || has(self.dataFrom)
                  message: needs data or dataFrom
              properties:
                inputs:
                  description: >-
                    All that the templates can see, by the name that they use for it: a letter, then letters, digits
                    and underscores. An input is in the Derivation's namespace, or is cluster-scoped.
                  type: object
                  maxProperties: 32
                  additionalProperties:
                    description: >-
                      A ConfigMap or Secret appears as a map of its decoded data, and any other kind as the whole object.
                    type: object
                    required: [kind]
                    x-kubernetes-validations:
                      - rule: has(self.name) != has(self.selector)
                        message: needs either a name or a selector
                    properties:
                      apiVersion:
                        description: Needed for any kind but ConfigMap and Secret.
                        type: string
                        maxLength: 317
                      kind:
                        description: ConfigMap, Secret, or a kind that input-kinds in Unstale's policy lists.
                        type: string
                        maxLength: 63
                      name:
                        description: The name of the object.
                        type: string
                        minLength: 1
                        maxLength: 253
                      selector:
                        description: Selects objects by their labels. The input is then a list, ordered by name.
                        type: object
                        x-kubernetes-map-type: atomic
                        properties:
                          matchLabels:
                            description: Labels that an object must have.
                            type: object
                            additionalProperties: {type: string}
                          matchExpressions:
                            description: Requirements that an object must all meet.
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {description: The key of a label., type: string}
                                operator:
                                  description: How the label relates to the values.
                                  type: string
                                  enum: [In, NotIn, Exists, DoesNotExist]
                                values:
                                  description: Only for In and NotIn.
                                  type: array
                                  items: {type: string}
                      optional:
                        description: >-
                          Whether there may be no such object. The input is then an empty map, or with a selector an
                          empty list.
                        type: boolean
                target:
                  description: >-
                    The object to write, in the Derivation's namespace. One that already exists is written only if it
                    has the annotation unstale.dev/accept-derivation with the Derivation's name.
                  type: object
                  required: [kind]
                  properties:
                    kind:
                      description: ConfigMap or Secret. A ConfigMap can get nothing but certificates from a Secret.
                      type: string
                      pattern: ^(?i:ConfigMap|Secret)$
                    name:
                      description: By default the Derivation's own name.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type:
                      description: The type of a Secret, by default Opaque.
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self != 'kubernetes.io/service-account-token'
                          message: a service-account token cannot be a target
                    labels:
                      description: Literal labels. They may opt the target in to another of Unstale's functions.
                      type: object
                      additionalProperties: {type: string}
                    annotations:
                      description: Literal annotations.
                      type: object
                      additionalProperties: {type: string}
                data:
                  description: A Jinja template for each key of the target.
                  type: object
                  maxProperties: 64
                  additionalProperties: {type: string, maxLength: 16384}
                dataFrom:
                  description: >-
                    A Jinja template that prints maps, each entry of which becomes a key of the target. A later map
                    wins over an earlier one, and data wins over all.
                  type: string
                  minLength: 1
                  maxLength: 16384
                keep:
                  description: Whether the target stays when the Derivation is deleted or names another target.
                  type: boolean
            status:
              description: What Unstale last found.
              type: object
              # Without it, Flux would take a Derivation that Unstale has not seen yet for a ready one.
              default: {observedGeneration: -1}
              properties:
                observedGeneration:
                  description: The generation of the Derivation that this status is about.
                  type: integer
                  format: int64
                target:
                  description: The target, as KIND/NAME.
                  type: string
                refusedInputs:
                  description: >-
                    Identifies the versions of the Derivation and its inputs for which a template exceeded a limit.
                    It is not run again until one of them changes.
                  type: string
                conditions:
                  description: >-
                    Ready is true when the target is up to date. Stalled is true when it cannot be until someone acts.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {description: Ready or Stalled., type: string}
                      status: {description: Whether the condition holds., type: string, enum: ["True", "False", Unknown]}
                      reason: {description: The cause in one word., type: string}
                      message: {description: The cause in a sentence. It never holds a value of an input., type: string}
                      observedGeneration:
                        description: The generation of the Derivation that this condition is about.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When the status of the condition last changed.
                        type: string
                        format: date-time
