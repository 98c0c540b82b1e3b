# For OLM v1: the catalog that publish.yaml pushes. Apply it with kubectl.
# Give it the name of the catalog, by which a ClusterExtension from a package's page selects it.
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: community
spec:
  source:
    type: Image
    image:
      ref: registry.example.com/catalogs/community:latest
      pollIntervalMinutes: 5
