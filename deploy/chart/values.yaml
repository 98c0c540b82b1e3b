image:
  # Where you pushed the result of `make image`.
  repository: ""
  tag: latest
  # If set, this is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The config file (docs/reference/configuration.md), as a mapping, or as text from `--set-file config=FILE`.
# A change is reloaded with no restart. The chart itself sets dataDir, listen, and from the values below most of `kubernetes`.
config:

# Names of Secrets in the release's namespace. Each is mounted at /etc/secrets/NAME, for the keys of the config that name a file.
existingSecrets: []

# A ConfigMap in the release's namespace whose certificates are trusted, beside the public ones. With `openshift`, the default is the cluster's bundle.
trustedCAConfigMap: ""

# Further variables for the daemon, such as HTTPS_PROXY. The NetworkPolicy allows the port of a proxy that is given here as a `value`.
env: []

# One pod is a Deployment. More are a StatefulSet, with a volume each, a leader and a disruption budget.
replicas: 1
# Among replicas, a pod that is told to stop serves on for this long, and a rollout waits as long after each new one is ready.
shutdownDelaySeconds: 5

# Uninstalling keeps the volumes. docs/performance.md has the sizes that real catalogs take.
storage:
  size: 1Gi
  # The default is the cluster's default class.
  className: ""
  # A claim to use in place of a new one, so the two values above do not apply. It is for a single replica.
  existingClaim: ""

# Kubernetes refuses a limit below its request, so lower the two together.
resources:
  requests: {cpu: 10m, memory: 256Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""

# OpenShift assigns the pod's user and group, and has another namespace for catalogs.
openshift: false

# Where CatalogSources go. The default is `olm`, or with `openshift` it is `openshift-marketplace`, or with `legacy` the release's own.
catalogNamespace: ""

# Report what the cluster has installed from these catalogs. This grants the right to read Subscriptions and their like in all namespaces.
reportInstalls: true

# Serve marketplace's OperatorSources and CatalogSourceConfigs in the release's namespace (docs/guides/migrate.md).
legacy:
  enabled: false
  # Where marketplace's own CRDs exist, take them over with `helm install --take-ownership`.
  crds: true

networkPolicy:
  enabled: true
  # OLM's namespaces, which may reach gRPC.
  grpcNamespaces: [olm, openshift-operator-lifecycle-manager]
  # These may reach HTTP, as may any with the label catalogsync/http-client=true.
  httpNamespaces: [monitoring, openshift-monitoring, openshift-user-workload-monitoring]
  # The ports of registries and the API server. DNS is always allowed.
  egressPorts: [80, 443, 6443, 8443]
  # Admit the host network to gRPC, which OLM dials from on OpenShift's hosted control planes.
  hostedControlPlane: false
  # Let OLM's unpack Jobs out of a catalog namespace that denies egress.
  unpackEgress: false

# The first two need the Prometheus Operator's CRDs. Their labels are added to the object, for Prometheus to select it by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  # What Grafana's dashboard sidecar looks for.
  labels:
    grafana_dashboard: "1"
