# OpenShift fills this with the CAs that the cluster trusts, those of its proxy among them.
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalogsync-trusted-ca
  namespace: catalogsync
  labels:
    config.openshift.io/inject-trusted-cabundle: "true"
