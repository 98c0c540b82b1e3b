# yaml-language-server: $schema=../config/config.schema.json
# An index image, and a file-based catalog on disk. Move the tag or edit a file, and the next poll serves it.
sources:
  - name: upstream
    type: fbc
    image: registry.example.com/catalogs/index:v4.21
    # A Docker config, as `podman login --authfile` writes it. Leave this out for a public image.
    authorizationToken: {file: auth.json}
    # These take package names. A pin leaves out the versions above it.
    exclude: ["*-preview"]
    pins: ["sailoperator:1.28.1"]
  - name: team
    type: fbc
    path: /git/current/catalog
    registryPoll: {interval: 30s}
