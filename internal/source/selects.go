package source

import (
	"strings"

	"catalogsync/config"
)

// Selects reports whether the config lets an item through. It takes no more than a stored record has, so it needs no network.
func Selects(cfg config.Source, key, repository string) bool {
	return FilterOn(cfg, key, repository) == ""
}

// FilterOn returns the config key that leaves an item out, or "" if none does.
func FilterOn(cfg config.Source, key, repository string) string {
	switch {
	case cfg.Exclude.Match(repository):
		return "exclude"
	case len(cfg.Packages) > 0 && !cfg.Packages.Match(repository):
		return "packages"
	case !cfg.Selects(repository):
		return "repositories"
	case len(cfg.Tags) > 0:
		if tag, isTag := strings.CutPrefix(key, repository+":"); isTag && !cfg.Tags.Match(tag) {
			return "tags"
		}
	}
	return ""
}
