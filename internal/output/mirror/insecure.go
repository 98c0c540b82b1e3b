package mirror

import (
	"slices"
	"strings"

	"catalogsync/config"
)

// noteInsecure notes those of the images' registries that the config reaches by plain HTTP.
func (r *Report) noteInsecure(cfg *config.Config) {
	var allowed []string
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
	note := func(hosts *[]string, image Reference) {
		entry := cfg.Registries.For(image.Repository())
		if !image.IsZero() && (slices.Contains(allowed, image.host) || (entry != nil && entry.Insecure)) {
			*hosts = withSorted(*hosts, image.host)
		}
	}
	for _, image := range r.Images {
		note(&r.InsecureRegistries, image.Source)
		note(&r.InsecureMirrors, image.Destination)
	}
}
