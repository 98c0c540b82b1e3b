package copies

import (
	"catalogsync/config"
	"catalogsync/internal/curate"
)

// Assumed is Copies as it would be if every image could be copied that no registry has refused.
func (k Known) Assumed(cfg *config.Config, name string) curate.Copies {
	return assumed{k.Copies(cfg, name)}
}

type assumed struct{ known curate.Copies }

// Of implements curate.Copies.
func (a assumed) Of(subject curate.Subject) curate.Copy {
	known := a.known.Of(subject)
	known.Ready = !known.Refused
	return known
}
