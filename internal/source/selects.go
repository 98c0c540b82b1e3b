package source

import (
	"strings"

	"catalogsync/config"
)

// Selects reports whether the config lets an item through. It takes no more than a stored record has, so it needs no network.
func Selects(cfg config.Source, key, repository string) bool {
	if len(cfg.Tags) > 0 {
		if tag, isTag := strings.CutPrefix(key, repository+":"); isTag && !cfg.Tags.Match(tag) {
			return false
		}
	}
	return cfg.Selects(repository)
}
