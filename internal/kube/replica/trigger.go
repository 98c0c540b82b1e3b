package replica

import (
	"strings"
	"time"

	"catalogsync/sync"
)

const (
	// A trigger that allows removals has a key of its own, so that a plain trigger just after it does not overwrite it.
	triggerPrefix       = "trigger.catalogsync/"
	allowRemovalsPrefix = "allow-removals.catalogsync/"
	// The user allowed the removals that they saw at the time. A trigger that an outage has delayed for this long only polls,
	// and so does one that a wrong clock has dated as far ahead.
	allowRemovalsLifetime = 5 * time.Minute
)

// triggerAnnotation asks the other replicas to poll a source. It travels on the peers' Lease.
func (p *Peers) triggerAnnotation(source string, request sync.Request) (key, value string) {
	prefix := triggerPrefix
	if request.AllowRemovals {
		prefix = allowRemovalsPrefix
	}
	return prefix + source, time.Now().UTC().Format(time.RFC3339Nano) + " " + p.identity
}

// pollIfTrigger acts on an annotation that is another replica's trigger.
func (p *Peers) pollIfTrigger(key, value string) {
	date, sender, _ := strings.Cut(value, " ")
	if sender == p.identity {
		return
	}
	if source, found := strings.CutPrefix(key, allowRemovalsPrefix); found {
		sent, _ := time.Parse(time.RFC3339Nano, date) // An unreadable time counts as long ago.
		p.daemon.Poll(source, sync.Request{Recheck: true, AllowRemovals: time.Since(sent).Abs() < allowRemovalsLifetime})
	} else if source, found := strings.CutPrefix(key, triggerPrefix); found {
		p.daemon.Poll(source, sync.Request{Recheck: true})
	}
}
