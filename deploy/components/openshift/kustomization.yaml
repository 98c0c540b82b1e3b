apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [trusted-ca.yaml]
patches:
  # Go trusts the certificates in this folder, beside those of the image.
  - target: {group: apps, name: catalogsync}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: trusted-ca, mountPath: /etc/pki/tls/certs, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        # Naming the key makes the pod wait until OpenShift has written it, since the certificates are read only once.
        value: {name: trusted-ca, configMap: {name: catalogsync-trusted-ca, items: [{key: ca-bundle.crt, path: ca-bundle.crt}]}}
  # OpenShift assigns the user and the group, and refuses a pod that picks its own.
  - target: {group: apps, name: catalogsync}
    patch: |
      - {op: remove, path: /spec/template/spec/securityContext/fsGroup}
  - target: {kind: RoleBinding, name: catalogsync-catalogs}
    patch: |
      - {op: replace, path: /metadata/namespace, value: openshift-marketplace}
  - target: {kind: NetworkPolicy, name: catalogsync-unpack}
    patch: |
      - {op: replace, path: /metadata/namespace, value: openshift-marketplace}
  # The variable wins over `catalogNamespace` in the config, so the daemon writes where the RoleBinding is.
  - target: {group: apps, name: catalogsync}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: catalogsync}
      spec:
        template:
          spec:
            containers:
              - name: catalogsync
                env: [{name: CATALOGSYNC_KUBERNETES_CATALOGNAMESPACE, value: openshift-marketplace}]
