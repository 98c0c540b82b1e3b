package sync

import (
	"context"
	"errors"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// remove applies the removal rule to artifacts that a direct read found gone: the
// credentials must still work, and the removals must not be suspiciously many.
func (p *poll) remove(ctx context.Context, gone []outcome, old *content, update *store.Update) {
	served := func(o outcome) bool { return old.records[o.key].Served != nil }
	removals := 0
	for _, o := range gone {
		if served(o) {
			removals++
		}
	}
	// This comes after the reads, since a token revoked halfway would make all the rest look deleted.
	if removals > 0 {
		p.checkAccess(ctx)
	}
	if p.denied != nil {
		return
	}
	tooMany := tooManyRemovals(removals+len(p.held), len(old.artifacts), p.config.MaxRemovalPercent)
	for _, o := range gone {
		_, stored := old.records[o.key]
		if served(o) && !p.request.AllowRemovals && (tooMany || errors.Is(o.gone, source.ErrDoubtful)) {
			p.held[o.key] = o.gone
			// A listed one would look unchanged to the next poll, which must find it again.
			if o.record.Stamp = ""; o.listed {
				update.Put[o.key] = o.record
			}
			continue
		}
		if stored && (served(o) || !o.listed) {
			update.Delete = append(update.Delete, o.key)
		}
		if o.listed {
			p.recheckSoon()
			finding := catalog.NewFinding(catalog.Warning, "listed-but-missing", "the registry lists it, but it cannot be read: %v", o.gone)
			update.Put[o.key] = store.Record{Repository: o.record.Repository, Bundle: o.record.Bundle, Stamp: o.record.Stamp, Findings: []catalog.Finding{finding.In(o.record.Repository, "")}}
		}
	}
}

// leaveHeldAlone spares the registry a read of every held removal at every poll, for as long as they would stay held.
func (p *poll) leaveHeldAlone(todo *plan) {
	stillHeld := func(key string) bool { return p.worker.held[key] != nil }
	count := len(todo.unlisted) - len(slices.DeleteFunc(slices.Clone(todo.unlisted), stillHeld))
	if p.request.AllowRemovals || !tooManyRemovals(count, len(p.content.Load().artifacts), p.config.MaxRemovalPercent) {
		return
	}
	todo.unlisted = slices.DeleteFunc(todo.unlisted, func(key string) bool {
		if stillHeld(key) {
			p.held[key] = p.worker.held[key]
		}
		return stillHeld(key)
	})
}
