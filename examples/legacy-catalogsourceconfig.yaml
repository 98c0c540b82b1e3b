# For deploy/overlays/legacy. This gives CatalogSource team-a/chosen, with two of an OperatorSource's packages.
apiVersion: operators.coreos.com/v2
kind: CatalogSourceConfig
metadata:
  name: chosen
  namespace: openshift-marketplace
spec:
  source: my-operators
  packages: etcd,jaeger
  targetNamespace: team-a
  csDisplayName: Chosen Operators
