apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorsources.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Namespaced
  names:
    kind: OperatorSource
    listKind: OperatorSourceList
    plural: operatorsources
    singular: operatorsource
    shortNames: [opsrc]
  # Marketplace's own definition, which this may be applied over, defaulted to true.
  preserveUnknownFields: false
  # As in marketplace, status is no subresource, so that marketplace can take these objects back.
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.type}
        - {name: Endpoint, type: string, jsonPath: .spec.endpoint}
        - {name: Registry, type: string, jsonPath: .spec.registryNamespace}
        - {name: DisplayName, type: string, jsonPath: .spec.displayName}
        - {name: Publisher, type: string, jsonPath: .spec.publisher}
        - {name: Status, type: string, jsonPath: .status.currentPhase.phase.name}
        - {name: Message, type: string, jsonPath: .status.currentPhase.phase.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A namespace of an app registry, served as a CatalogSource of the same name and namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [type, endpoint, registryNamespace]
              properties:
                type: {type: string, description: Always appregistry.}
                endpoint: {type: string, description: "The registry's address, such as https://quay.example.com/cnr."}
                registryNamespace: {type: string, description: The namespace in the registry that holds the packages.}
                authorizationToken:
                  type: object
                  properties:
                    secretName: {type: string, description: "A Secret in this namespace, with the key token."}
                displayName: {type: string}
                publisher: {type: string}
            status:
              type: object
              properties:
                currentPhase:
                  type: object
                  properties:
                    phase:
                      type: object
                      properties:
                        name: {type: string, description: "Configuring, Succeeded or Failed."}
                        message: {type: string}
                    lastTransitionTime: {type: string, format: date-time, nullable: true}
                    lastUpdateTime: {type: string, format: date-time, nullable: true}
                packages: {type: string, description: "The repositories that are served, separated by commas."}
