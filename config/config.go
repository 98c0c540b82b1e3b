// Package config loads, checks and watches the catalogsync config file.
package config

import (
	"time"

	"catalogsync/internal/limit"
)

// Config is a checked config file, with defaults filled in and paths made absolute.
type Config struct {
	DataDir          string        `mapstructure:"dataDir"`
	Retention        time.Duration `mapstructure:"retention"`
	Listen           Listen        `mapstructure:"listen"`
	WebhookTokenFile string        `mapstructure:"webhookTokenFile"`
	Limits           Limits        `mapstructure:"limits"`
	Registries       Registries    `mapstructure:"registries"`
	Sources          []Source      `mapstructure:"sources"`
	Catalogs         []Catalog     `mapstructure:"catalogs"`
	Kubernetes       Kubernetes    `mapstructure:"kubernetes"`
}

// Limits bounds what a registry or an archive can make the daemon read.
type Limits = limit.Set

// Listen holds the addresses of the two servers.
type Listen struct {
	GRPC string `mapstructure:"grpc"`
	HTTP string `mapstructure:"http"`
	// ShutdownDelay is how long both go on serving after the daemon is told to stop.
	ShutdownDelay time.Duration `mapstructure:"shutdownDelay"`
}

// The values of Source.Type.
const (
	TypeAppRegistry = "appregistry"
	TypeOCI         = "oci"
	TypeDirectory   = "directory"
	TypeFBC         = "fbc"
)

// Source is a place to poll. It is served as a catalog of the same name.
//
// Here and in Catalog, the tag content:"same" marks a key that never changes which bundles are served, such as that of an output.
// The history and plans take a change to any other key for a cause of changes.
type Source struct {
	Name               string        `mapstructure:"name" content:"same"`
	Type               string        `mapstructure:"type"`
	Endpoint           string        `mapstructure:"endpoint"`
	RegistryNamespace  string        `mapstructure:"registryNamespace"`
	Repositories       Names         `mapstructure:"repositories"`
	Tags               Names         `mapstructure:"tags"`
	Path               string        `mapstructure:"path"`
	DisplayName        string        `mapstructure:"displayName" content:"same"`
	Publisher          string        `mapstructure:"publisher" content:"same"`
	RegistryPoll       Poll          `mapstructure:"registryPoll" content:"same"`
	RequestTimeout     time.Duration `mapstructure:"requestTimeout" content:"same"`
	AuthorizationToken Token         `mapstructure:"authorizationToken"`
	CAFile             string        `mapstructure:"caFile"`
	Packages           Names         `mapstructure:"packages"`
	Exclude            Names         `mapstructure:"exclude"`
	Pins               Names         `mapstructure:"pins"`
	Insecure           bool          `mapstructure:"insecure"`
	Paused             bool          `mapstructure:"paused"`
	Strict             bool          `mapstructure:"strict"`
	MaxRemovalPercent  int           `mapstructure:"maxRemovalPercent"`
	ConvertCRDs        bool          `mapstructure:"convertCRDs"`
	Publish            Publish       `mapstructure:"publish" content:"same"`
	// InferEdges is true if it is nil.
	InferEdges *bool `mapstructure:"inferEdges"`
	// Image is the index image of a source of type fbc.
	Image string `mapstructure:"image"`
	// Announce is true if it is nil. If it is false, the source gets no CatalogSource, and only feeds derived catalogs.
	Announce *bool  `mapstructure:"announce" content:"same"`
	Verify   Verify `mapstructure:"verify"`
}

// Paths is a list of files. Unlike Names, it is not split at spaces and commas, which a file's name may hold.
type Paths []string

// DefaultSource returns a source with every optional key at its default.
func DefaultSource() Source {
	return Source{Type: TypeAppRegistry, RequestTimeout: 30 * time.Second, MaxRemovalPercent: 50, ConvertCRDs: true}
}

// Token says where credentials are read from, at each use. At most one field is set.
type Token struct {
	File       string `mapstructure:"file"`
	Env        string `mapstructure:"env"`
	SecretName string `mapstructure:"secretName"`
}

// Catalog is a subset or a merge of sources.
type Catalog struct {
	Name            string     `mapstructure:"name" content:"same"`
	Sources         Names      `mapstructure:"sources"`
	Packages        Names      `mapstructure:"packages"`
	TargetNamespace string     `mapstructure:"targetNamespace" content:"same"`
	DisplayName     string     `mapstructure:"displayName" content:"same"`
	Publisher       string     `mapstructure:"publisher" content:"same"`
	Rules           []Rule     `mapstructure:"rules"`
	Approved        []Approval `mapstructure:"approved"`
	Mirror          Mirror     `mapstructure:"mirror"`
	// Dependencies is DependenciesWarn if it is empty.
	Dependencies      string    `mapstructure:"dependencies"`
	KubernetesVersion string    `mapstructure:"kubernetesVersion"`
	OpenShiftVersion  string    `mapstructure:"openshiftVersion"`
	RewriteImages     []Rewrite `mapstructure:"rewriteImages" content:"same"`
	Publish           Publish   `mapstructure:"publish" content:"same"`
}

// Kubernetes says how catalogs are announced to a cluster.
type Kubernetes struct {
	Enabled          bool   `mapstructure:"enabled"`
	Namespace        string `mapstructure:"namespace"`
	CatalogNamespace string `mapstructure:"catalogNamespace"`
	LegacyAPI        bool   `mapstructure:"legacyAPI"`
	LeaderElection   bool   `mapstructure:"leaderElection"`
	// ReportInstalls has the daemon watch what its own cluster has installed from our catalogs.
	ReportInstalls bool `mapstructure:"reportInstalls"`
	// LegacyPollInterval is for OperatorSources, which have no such field. Zero means a source's default.
	LegacyPollInterval time.Duration `mapstructure:"legacyPollInterval"`
}

func defaults() Config {
	return Config{
		DataDir:   "data",
		Retention: 720 * time.Hour,
		Listen:    Listen{GRPC: "127.0.0.1:50051", HTTP: "127.0.0.1:8080"},
		Limits:    limit.Default(),
	}
}
