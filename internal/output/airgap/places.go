package airgap

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/output/publish"
)

// withOwnPlaces returns a config whose `registries` also has the places that the admin has named elsewhere: mirrors,
// published bundles and the base image. It also returns that image, if there is one.
func withOwnPlaces(options SaveOptions) (cfg *config.Config, baseImage string) {
	cfg = new(*options.Config)
	cfg.Registries = slices.Clone(cfg.Registries)
	cfg.Limits.BlobSize = max(cfg.Limits.BlobSize, publish.MaxBaseLayerSize)
	allow := func(entry config.Registry) {
		if named := cfg.Registries.For(entry.Host); named == nil || named.Host == config.AnyPublicHost {
			entry.AuthorizationToken = cmp.Or(entry.AuthorizationToken, cmp.Or(named, &entry).AuthorizationToken)
			cfg.Registries = append(cfg.Registries, entry)
		}
	}
	publishing := map[string]config.Publish{}
	for _, source := range cfg.Sources {
		publishing[source.Name] = source.Publish
	}
	for _, derived := range cfg.Catalogs {
		publishing[derived.Name] = derived.Publish
		if derived.Mirror.To != "" {
			allow(config.Registry{Host: imageref.TrimPrefix(derived.Mirror.To)})
		}
	}
	for _, to := range publishing {
		if to.ServeImages {
			bundles := path.Dir(imageref.BundlesPrefix(to.Repository, to.FlatBundles))
			allow(config.Registry{Host: bundles, AuthorizationToken: to.AuthorizationToken, CAFile: to.CAFile, Insecure: to.Insecure})
		}
	}
	own := publishing[options.Catalog]
	if baseImage = cmp.Or(options.BaseImage, own.BaseImage); baseImage != "" {
		entry := config.Registry{Host: imageref.Repository(baseImage), CAFile: own.CAFile}
		isBeside := hostname(entry.Host) == hostname(own.Repository)
		if isBeside || options.BaseImage == "" {
			entry.AuthorizationToken = own.AuthorizationToken
		}
		// What the base holds is run as a pod, so `insecure` does not reach beyond the host that it was set for.
		entry.Insecure = own.Insecure && isBeside
		allow(entry)
	}
	return cfg, baseImage
}

func hostname(repository string) string {
	host, _, _ := strings.Cut(repository, "/")
	return (&url.URL{Host: host}).Hostname()
}
