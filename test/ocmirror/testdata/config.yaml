# Imported from an ImageSetConfiguration of oc-mirror.
# - mirror.operators[0]: a package that is needed and not listed comes with all its versions; list it to narrow that
# - publish: for a catalog image that runs as a pod, as oc-mirror's does, add the `baseImage` of an opm
# - mirror.platform: OpenShift releases are left to oc-mirror
# - mirror.helm: Helm charts are left to oc-mirror
# - mirror.blockedImages: cannot be expressed, so these images are copied too; to keep one out, give its bundle a rule with `block`
# - archiveSize: is no part of a config; give `catalogsync save` a --max-file-size
# - storageConfig: is left out; catalogsync keeps its state in dataDir
# - logins: the file holds none; add `authorizationToken: {file: pull-secret.json}` to each source, registry and `publish` that needs one
registries:
  - host: mirror.example.com
  - host: registry.example.com
  - host: '*'
sources:
  - name: operator-index-upstream
    type: fbc
    image: registry.example.com/vendor/operator-index:v4.21
    announce: false
  - name: community-upstream
    type: fbc
    image: registry.example.com/vendor/community-index:v4.21
    announce: false
catalogs:
  - name: operator-index
    sources: [operator-index-upstream]
    packages:
      - cache
      - db
      - queue
    rules:
      - package: cache
        latest: 1
      - package: db
        channels: ["5.10", stable]
        defaultChannel: "5.10"
      - package: db
        inChannels: ["5.10"]
        versions: '>=5.10.1 <=5.10.4 >=0.0.0-0'
      - package: db
        inChannels: [stable]
        latest: 1
      - package: queue
        versions: '>=2.0.0-31'
    dependencies: include
    mirror:
      to: mirror.example.com/olm
      additionalImages:
        - registry.example.com/ubi9/ubi:latest
    publish:
      repository: mirror.example.com/olm/vendor/operator-index
      tags: [v4.21]
  - name: community
    sources: [community-upstream]
    packages:
      - tracer
    mirror:
      to: mirror.example.com/olm
    publish:
      repository: mirror.example.com/olm/catalogs/community
      tags: [current]
