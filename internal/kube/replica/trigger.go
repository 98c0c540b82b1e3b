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

// trigger asks the other replicas to poll a source. It travels as an annotation on the peers' Lease.
type trigger struct {
	source        string
	allowRemovals bool
	sent          time.Time
	sender        string
}

func (t trigger) annotation() (key, value string) {
	prefix := triggerPrefix
	if t.allowRemovals {
		prefix = allowRemovalsPrefix
	}
	return prefix + t.source, t.sent.UTC().Format(time.RFC3339Nano) + " " + t.sender
}

// parseTrigger returns false for an annotation that is not a trigger.
func parseTrigger(key, value string) (t trigger, ok bool) {
	t.source, t.allowRemovals = strings.CutPrefix(key, allowRemovalsPrefix)
	if !t.allowRemovals {
		t.source, ok = strings.CutPrefix(key, triggerPrefix)
	}
	sent, sender, _ := strings.Cut(value, " ")
	t.sent, _ = time.Parse(time.RFC3339Nano, sent) // An unreadable time counts as long ago.
	t.sender = sender
	return t, ok || t.allowRemovals
}

func (t trigger) request() sync.Request {
	return sync.Request{Recheck: true, AllowRemovals: t.allowRemovals && time.Since(t.sent).Abs() < allowRemovalsLifetime}
}
