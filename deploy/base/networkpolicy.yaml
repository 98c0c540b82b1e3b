apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: catalogsync
  namespace: catalogsync
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: catalogsync
  policyTypes: [Ingress, Egress]
  ingress:
    # gRPC has no authentication, so only OLM gets to it.
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [olm, openshift-operator-lifecycle-manager]}
      ports:
        - {port: 50051}
    # HTTP shows the catalogs too. Label the namespace of each further client.
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels:
              catalogsync/http-client: "true"
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: [monitoring, openshift-monitoring, openshift-user-workload-monitoring]}
      ports:
        - {port: 8080}
  egress:
    # DNS; OpenShift's listens on 5353.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    # Registries and the API server. Add the port of a proxy, or of a registry on another.
    - ports:
        - {port: 80}
        - {port: 443}
        - {port: 6443}
        - {port: 8443}
    # A new replica fetches what the catalogs retain from another.
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: catalogsync
      ports:
        - {port: 8080}
