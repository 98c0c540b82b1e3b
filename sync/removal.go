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
	var suspect []string
	for _, o := range gone {
		if p.suspect(old.records[o.key]) {
			suspect = append(suspect, o.key)
		}
	}
	// This comes after the reads, since a token revoked halfway would make all the rest look deleted.
	if len(suspect) > 0 {
		p.checkAccess(ctx)
	}
	if p.denied != nil {
		return
	}
	size := old.sizeBefore(suspect)
	tooMany := tooManyRemovals(len(suspect)+len(p.held), size, p.config.MaxRemovalPercent)
	for _, o := range gone {
		record, stored := old.records[o.key]
		if p.suspect(record) && !p.request.AllowRemovals && (tooMany || errors.Is(o.gone, source.ErrDoubtful)) {
			// With no stamp, the next poll looks at it again whether or not it is listed.
			record.Stamp, record.HeldAmong = "", size
			p.held[o.key], update.Put[o.key] = o.gone, record
			continue
		}
		if stored && (record.Served != nil || !o.listed) {
			update.Delete = append(update.Delete, o.key)
		}
		if o.listed {
			p.recheckSoon()
			update.Put[o.key] = listedButMissing(o, record)
		}
	}
}

// suspect reports whether losing a record could be an accident. It is none if the
// user has pointed the source elsewhere, unless nothing is there, as after a typing slip.
func (p *poll) suspect(record store.Record) bool {
	return record.Served != nil && (record.Origin == origin(p.config) || p.listed == 0)
}

// sizeBefore is the number of artifacts that were served before any of these removals was held.
func (c *content) sizeBefore(keys []string) int {
	size := len(c.artifacts)
	for _, key := range keys {
		if among := c.records[key].HeldAmong; among > 0 {
			size = min(size, among)
		}
	}
	return size
}

func listedButMissing(o outcome, old store.Record) store.Record {
	finding := catalog.NewFinding(catalog.Warning, "listed-but-missing", "the registry lists it, but it cannot be read: %v", o.gone)
	record := store.Record{Repository: o.record.Repository, Bundle: o.record.Bundle, Findings: []catalog.Finding{finding.In(o.record.Repository, "")}}
	// What was served a moment ago gets a second look at the next poll, before it is left until a re-check.
	if old.Served == nil {
		record.Stamp = o.record.Stamp
	}
	return record
}

// leaveHeldAlone spares the registry a read of every held removal at every poll, for as long as they would stay held.
func (p *poll) leaveHeldAlone(todo *plan) {
	held := slices.DeleteFunc(slices.Clone(todo.unlisted), func(key string) bool { return p.worker.held[key] == nil })
	served := p.content.Load()
	if p.request.AllowRemovals || !tooManyRemovals(len(held), served.sizeBefore(held), p.config.MaxRemovalPercent) || !p.suspect(served.records[held[0]]) {
		return
	}
	for _, key := range held {
		p.held[key] = p.worker.held[key]
	}
	todo.unlisted = slices.DeleteFunc(todo.unlisted, func(key string) bool { return p.held[key] != nil })
}
