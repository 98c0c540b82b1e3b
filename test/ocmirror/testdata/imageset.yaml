kind: ImageSetConfiguration
apiVersion: mirror.openshift.io/v1alpha2
archiveSize: 4
storageConfig:
  local:
    path: ./metadata
mirror:
  platform:
    channels:
      - name: stable-4.21
  operators:
    - catalog: registry.example.com/vendor/operator-index:v4.21
      packages:
        - name: cache
        - name: db
          defaultChannel: 5.10
          channels:
            - name: 5.10
              minVersion: 5.10.1
              maxVersion: 5.10.4
            - name: stable
        - name: queue
          minVersion: 2.0.0-31
    - catalog: registry.example.com/vendor/community-index:v4.21
      targetCatalog: catalogs/community
      targetTag: current
      full: true
      skipDependencies: true
      packages:
        - name: tracer
  additionalImages:
    - name: registry.example.com/ubi9/ubi
  blockedImages:
    - name: alpine
  helm:
    repositories:
      - name: charts
        url: https://charts.example.com
