# yaml-language-server: $schema=../config/config.schema.json
# One namespace of Quay's app registry, polled every ten minutes.
sources:
  - name: community
    endpoint: https://quay.example.com/cnr
    registryNamespace: community-operators
