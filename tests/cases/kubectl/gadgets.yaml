apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status:
            type: object
            properties:
              phase: {type: string, enum: [Up, Down]}
          spec:
            type: object
            required: [target]
            properties:
              target: {type: string, minLength: 2, maxLength: 5, pattern: "^[a-z]+$"}
              retries: {type: integer, default: 2, minimum: 0, maximum: 9}
              ratio: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: true}
              even: {type: integer, multipleOf: 2}
              mode: {type: string, enum: [Fast, Slow]}
              note: {type: string, nullable: true, default: none}
              when: {type: string, format: date-time}
              port: {x-kubernetes-int-or-string: true}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: object}}}
              embedded: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}}
              tags: {type: array, minItems: 1, maxItems: 2, items: {type: string}, x-kubernetes-list-type: set}
              sizes: {type: object, minProperties: 1, maxProperties: 2, additionalProperties: {type: integer}}
              either: {type: object, properties: {a: {type: string}, b: {type: string}}, oneOf: [{required: [a]}, {required: [b]}]}
              some: {type: string, anyOf: [{pattern: ^a}, {pattern: ^b}]}
              other: {type: string, not: {enum: [x]}}
              limits: {type: object, default: {}, properties: {cpu: {type: integer, default: 1}}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, number: {type: integer, default: 80}}}
