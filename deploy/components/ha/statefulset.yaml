# A StatefulSet gives each pod a volume that outlives it.
- {op: replace, path: /kind, value: StatefulSet}
- {op: remove, path: /spec/strategy}
- {op: add, path: /spec/serviceName, value: catalogsync}
- {op: add, path: /spec/podManagementPolicy, value: Parallel}
- op: add
  path: /spec/volumeClaimTemplates
  value:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
