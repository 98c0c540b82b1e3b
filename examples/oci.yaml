# yaml-language-server: $schema=../config/config.schema.json
# Bundle images under registry.example.com/operators. Push one, and it appears at the next poll.
sources:
  - name: operators
    type: oci
    endpoint: registry.example.com
    registryNamespace: operators
    registryPoll: {interval: 1m}
    # A Docker config, as `podman login --authfile` writes it. Leave this out for public images.
    authorizationToken: {file: auth.json}
    # Other images are skipped anyway. Leaving their repositories out saves the requests.
    packages: ["*-bundle"]
