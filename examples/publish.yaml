# yaml-language-server: $schema=../config/config.schema.json
# Moves an app registry's namespace to images: catalogsync sync --config publish.yaml
# clustercatalog.yaml gives the result to OLM v1.
sources:
  - name: community
    endpoint: https://quay.example.com/cnr
    registryNamespace: community-operators
    publish:
      repository: registry.example.com/catalogs/community
      authorizationToken: {file: auth.json}
