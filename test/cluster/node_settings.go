package cluster

const corefile = `
cluster.local {
	kubernetes cluster.local {
		kubeconfig $KUBECONFIG test
		ttl 0
	}
}
$REGISTRY {
	hosts {
		$NODE $REGISTRY
	}
}
. {
	template ANY ANY {
		rcode NXDOMAIN
	}
}
`

const registrySettings = `
version: 0.1
log: {level: error}
http: {addr: "$NODE:443", tls: {certificate: $CERTIFICATE, key: $KEY}}
storage: {filesystem: {rootdirectory: $DIR/registry}, delete: {enabled: true}}
`

const networkSettings = `{
	"cniVersion": "0.4.0",
	"name": "pods",
	"plugins": [{
		"type": "bridge", "bridge": "cni0", "hairpinMode": true,
		"ipam": {"type": "host-local", "subnet": "$PODS", "gateway": "$NODE", "routes": [{"dst": "0.0.0.0/0", "gw": "$NODE"}]}
	}]
}`

// The plugin that is disabled would make a folder in /opt.
const containerdSettings = `
version = 2
root = "$DIR/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$IDLE"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "$PLUGINS", conf_dir = "$DIR/cni"}
[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "$DIR/certs.d"
`

// A short syncFrequency delivers a ConfigMap's change in seconds. Nothing is evicted, since the disk is shared with the machine.
const kubeletSettings = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$NODE]
clusterDomain: cluster.local
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
syncFrequency: 5s
volumePluginDir: $DIR/plugins
`

const storageClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
`

const volume = `{
	apiVersion: v1, kind: PersistentVolume, metadata: {name: %s},
	spec: {
		storageClassName: local, capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce], local: {path: %q},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}
	}
}`
