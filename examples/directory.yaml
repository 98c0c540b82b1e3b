# yaml-language-server: $schema=../config/config.schema.json
# A checkout that git-sync keeps current. The path may lead through its link.
sources:
  - name: checkout
    type: directory
    path: /git/current/operators
    registryPoll: {interval: 30s}
