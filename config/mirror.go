package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/imageref"
)

// Mirror is the registry that a catalog's images are copied to, and that its bundles are served from.
type Mirror struct {
	// To is a registry's host, and any whole path segments. It is empty if the catalog has no mirror.
	To string `mapstructure:"to"`
	// MaxPathDepth, unless it is zero, is how many path segments a repository in the mirror may have.
	MaxPathDepth     int   `mapstructure:"maxPathDepth"`
	AdditionalImages Names `mapstructure:"additionalImages"`
}

// AwaitsImages reports whether a catalog's bundles wait until their images are where OLM will be sent for them.
func (c *Config) AwaitsImages(catalog *Catalog) bool {
	return catalog.Mirror.To != "" || slices.ContainsFunc(catalog.RewriteImages, func(r Rewrite) bool { return c.Registries.Reaches(r.To) })
}

// checkMirrorValues refuses a section that is written and names no place, as a template leaves it when a variable is not set.
// Once decoded, that would mean that nothing is mirrored.
func checkMirrorValues(catalog any) error {
	written, _ := catalog.(map[string]any)
	section, hasSection := written["mirror"]
	keys, _ := section.(map[string]any)
	if to, isText := keys["to"].(string); hasSection && (keys["to"] == nil || (isText && strings.TrimSpace(to) == "")) {
		return errors.New("mirror.to is empty; name a registry, or leave `mirror` out")
	}
	return nil
}

func (p *problems) mirror(mirror Mirror) {
	if mirror.To == "" {
		return
	}
	p.require(imageref.IsPrefix(mirror.To), "mirror.to", prefixExample)
	depth := strings.Count(imageref.TrimPrefix(mirror.To), "/")
	p.require(mirror.MaxPathDepth == 0 || mirror.MaxPathDepth > depth, "mirror.maxPathDepth",
		"must be at least %d, since it counts the path of mirror.to and an image's own name", depth+1)
	for i, image := range mirror.AdditionalImages {
		p.require(imageref.HasHost(image), fmt.Sprintf("mirror.additionalImages[%d]", i),
			"write it like registry.example.com/tools/backup:3, with the registry's host and no scheme; a digest may take the tag's place")
	}
}
