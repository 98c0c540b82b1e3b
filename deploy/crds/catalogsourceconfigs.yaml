apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogsourceconfigs.operators.coreos.com
spec:
  group: operators.coreos.com
  scope: Namespaced
  names:
    kind: CatalogSourceConfig
    listKind: CatalogSourceConfigList
    plural: catalogsourceconfigs
    singular: catalogsourceconfig
    shortNames: [csc]
  # Marketplace's own definition, which this may be applied over, defaulted to true.
  preserveUnknownFields: false
  # As in marketplace, status is no subresource, so that marketplace can take these objects back.
  versions:
    - name: v2
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.currentPhase.phase.name}
        - {name: Message, type: string, jsonPath: .status.currentPhase.phase.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Chosen packages, served as a CatalogSource of the same name in another namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [targetNamespace, packages]
              properties:
                targetNamespace: {type: string, description: Where the CatalogSource goes. It must exist.}
                packages: {type: string, description: "Repository or package names, separated by commas."}
                source: {type: string, description: "The source to take them from. If empty, every source."}
                csDisplayName: {type: string, description: The CatalogSource's display name. Custom if empty.}
                csPublisher: {type: string, description: The CatalogSource's publisher. Custom if empty.}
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
                packageRepositioryVersions:
                  description: The release that is served of each repository. The spelling is marketplace's.
                  type: object
                  additionalProperties: {type: string}
    - name: v1
      served: true
      storage: false
      additionalPrinterColumns:
        - {name: Status, type: string, jsonPath: .status.currentPhase.phase.name}
        - {name: Message, type: string, jsonPath: .status.currentPhase.phase.message}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Chosen packages, served as a CatalogSource of the same name in another namespace.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [targetNamespace, packages]
              properties:
                targetNamespace: {type: string, description: Where the CatalogSource goes. It must exist.}
                packages: {type: string, description: "Repository or package names, separated by commas."}
                source: {type: string, description: "The source to take them from. If empty, every source."}
                csDisplayName: {type: string, description: The CatalogSource's display name. Custom if empty.}
                csPublisher: {type: string, description: The CatalogSource's publisher. Custom if empty.}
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
                packageRepositioryVersions:
                  description: The release that is served of each repository. The spelling is marketplace's.
                  type: object
                  additionalProperties: {type: string}
