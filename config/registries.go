package config

import (
	"fmt"
	"slices"

	"catalogsync/internal/imageref"
)

// AnyPublicHost is the Host of the entry that stands for every registry with a public address.
const AnyPublicHost = "*"

// Registry says how to reach the images under a host, or under a host and a path.
type Registry struct {
	Host               string `mapstructure:"host"`
	AuthorizationToken Token  `mapstructure:"authorizationToken"`
	CAFile             string `mapstructure:"caFile"`
	Insecure           bool   `mapstructure:"insecure"`
	// Mirrors take the place of Host in an image's name, and are tried first.
	Mirrors Names `mapstructure:"mirrors"`
}

// Registries are those that may be asked for the images which catalogs name.
type Registries []Registry

// For returns the entry with the longest match for a repository, which is named with its host. It is nil if there is none.
func (all Registries) For(repository string) (best *Registry) {
	for i, entry := range all {
		switch {
		case entry.Host == AnyPublicHost && best == nil:
			best = &all[i]
		case imageref.IsUnder(repository, entry.Host) && (best == nil || len(entry.Host) > len(best.Host)):
			best = &all[i]
		}
	}
	return best
}

// Reaches reports whether there is an entry for some of the repositories under a prefix.
func (all Registries) Reaches(prefix string) bool {
	prefix = imageref.TrimPrefix(prefix)
	return all.For(prefix) != nil || slices.ContainsFunc(all, func(entry Registry) bool { return imageref.IsUnder(entry.Host, prefix) })
}

const prefixExample = "write it like registry.example.com or registry.example.com/team, with no scheme, tag or wildcard"

func (p *problems) registries(all Registries, k Kubernetes) {
	for i, entry := range all {
		p.prefix = fmt.Sprintf("registries[%d].", i)
		isAny := entry.Host == AnyPublicHost
		p.require(isAny || imageref.IsPrefix(entry.Host), "host", `%s; "*" means any host with a public address`, prefixExample)
		sameHost := func(other Registry) bool { return imageref.TrimPrefix(other.Host) == imageref.TrimPrefix(entry.Host) }
		p.require(!slices.ContainsFunc(all[:i], sameHost), "host", "an earlier entry has the same; keep one")
		p.token("authorizationToken", entry.AuthorizationToken, k)
		p.require(!isAny || !entry.Insecure, "insecure", `would allow plain HTTP to every host; give the host that needs it an entry of its own`)
		p.require(!isAny || len(entry.Mirrors) == 0, "mirrors", `a mirror stands in for one host; give that host an entry of its own`)
		for k, mirror := range entry.Mirrors {
			p.require(imageref.IsPrefix(mirror), fmt.Sprintf("mirrors[%d]", k), prefixExample)
		}
	}
}
