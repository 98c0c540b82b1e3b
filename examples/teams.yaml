# yaml-language-server: $schema=../config/config.schema.json
# A public and a private namespace, and a catalog for one team that draws on both.
dataDir: /var/lib/catalogsync
webhookTokenFile: /etc/catalogsync/webhook-token
sources:
  - name: community
    endpoint: https://quay.example.com/cnr
    registryNamespace: community-operators
    displayName: Community operators
    registryPoll: {schedule: "CRON_TZ=UTC 0 2 * * *"}
    exclude: ["*-test"]
    pins: ["etcd:1.0.0"]
  - name: internal
    endpoint: https://quay.example.com/cnr
    registryNamespace: platform
    registryPoll: {interval: 1m}
    authorizationToken: {file: /etc/catalogsync/quay-token}
    caFile: /etc/catalogsync/ca.pem
    strict: true
catalogs:
  - name: team-a
    sources: [internal, community]
    packages: etcd,jaeger
    targetNamespace: team-a
