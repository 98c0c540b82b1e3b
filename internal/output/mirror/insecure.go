package mirror

import (
	"slices"
	"strings"

	"catalogsync/config"
)

// insecureAmong returns those of the images' registries that the config reaches by plain HTTP.
func insecureAmong(images []Image, cfg *config.Config) []string {
	var allowed, found []string
	allow := func(insecure bool, address string) {
		// An endpoint that says https keeps its TLS, whatever `insecure` says.
		if insecure && !strings.HasPrefix(address, "https://") {
			host, _, _ := strings.Cut(strings.TrimPrefix(address, "http://"), "/")
			allowed = append(allowed, host)
		}
	}
	for _, source := range cfg.Sources {
		allow(source.Insecure, source.Endpoint)
		allow(source.Insecure, source.Image)
		allow(source.Publish.Insecure, source.Publish.Repository)
	}
	for _, derived := range cfg.Catalogs {
		allow(derived.Publish.Insecure, derived.Publish.Repository)
	}
	for _, image := range images {
		entry := cfg.Registries.For(image.Source.Repository())
		if slices.Contains(allowed, image.Source.host) || (entry != nil && entry.Insecure) {
			found = withSorted(found, image.Source.host)
		}
	}
	return found
}
