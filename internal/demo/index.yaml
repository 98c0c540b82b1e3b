# A file-based catalog, as an index image has it under /configs. Edit it, and the daemon follows.
schema: olm.package
name: message-queue
defaultChannel: stable
---
schema: olm.channel
package: message-queue
name: stable
entries:
  - name: message-queue.v1.4.0
  - name: message-queue.v2.0.0
    replaces: message-queue.v1.4.0
    skipRange: ">=1.0.0 <2.0.0"
---
schema: olm.channel
package: message-queue
name: legacy
entries:
  - name: message-queue.v1.4.0
---
schema: olm.bundle
package: message-queue
name: message-queue.v1.4.0
image: registry.example.com/samples/message-queue-bundle:v1.4.0
properties:
  - type: olm.package
    value: {packageName: message-queue, version: 1.4.0}
---
schema: olm.bundle
package: message-queue
name: message-queue.v2.0.0
image: registry.example.com/samples/message-queue-bundle:v2.0.0
properties:
  - type: olm.package
    value: {packageName: message-queue, version: 2.0.0}
  - type: olm.gvk
    value: {group: message-queue.example.com, version: v1, kind: Queue}
  - type: olm.csv.metadata
    value:
      displayName: Message Queue
      annotations:
        description: Runs durable queues. Its older channel is deprecated.
      provider: {name: catalogsync samples}
      installModes:
        - {type: AllNamespaces, supported: true}
---
schema: olm.deprecations
package: message-queue
entries:
  - reference: {schema: olm.channel, name: legacy}
    message: It gets no more fixes. Move to the channel stable.
  - reference: {schema: olm.bundle, name: message-queue.v1.4.0}
    message: It may deliver a message twice. Upgrade to 2.0.0.
