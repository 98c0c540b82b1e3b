package sync

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/status"
)

// reporter tells the log, the observer and the status what has happened to one source.
type reporter struct {
	keeper    *keeper
	scheduler *scheduler
	observer  Observer
	progress  func(found, done int)
	// lastPoll is nil until a poll has ended.
	lastPoll atomic.Pointer[Result]
	// toldOf has the findings of the last poll that succeeded, and of those that have failed since.
	// A failed poll finds little, and the next success must not tell it all again.
	toldOf sets.Set[catalog.Finding]
	// found and done count the items of the running poll.
	found, done atomic.Int64
}

// expect counts items to read, and returns what to call as each is done.
func (r *reporter) expect(items int) (done func()) {
	r.found.Add(int64(items))
	r.progress(items, 0)
	return func() {
		r.done.Add(1)
		r.progress(0, 1)
	}
}

// findings returns those of a poll, which may be nil, and then those of the content.
func (r *reporter) findings(poll *Result) []catalog.Finding {
	findings := []catalog.Finding{}
	if poll != nil {
		findings = append(findings, poll.findings...)
	}
	return append(findings, r.keeper.content().Findings...)
}

// polled reports the end of a poll, and returns its result with the findings that are news. before has the content's from before the poll.
func (r *reporter) polled(result Result, before []catalog.Finding) Result {
	known := r.toldOf.Clone().Insert(before...)
	if result.Err == nil {
		r.toldOf = nil
	}
	r.toldOf = r.toldOf.Clone().Insert(result.findings...)
	for _, found := range r.findings(&result) {
		if !known.Has(found) {
			result.NewFindings = append(result.NewFindings, found)
			r.keeper.Log.Warn(found.Message, "severity", found.Severity, "code", found.Code)
		}
	}
	if result.Err != nil {
		r.keeper.Log.Error("the poll failed; what was served stays served", "error", result.Err)
	}
	r.keeper.Log.Debug("poll ended", "read", r.done.Load(), "seconds", result.Duration.Seconds())
	// The observer goes first, so that whoever sees the new status also sees its metrics.
	r.observer.Polled(result)
	r.lastPoll.Store(new(result))
	r.observer.Settled()
	return result
}

func (r *reporter) status() status.Source {
	// The scheduler is read first, so that a poll which it shows as ended is in all the rest.
	polling, next := r.scheduler.state()
	cfg, last, stored := r.keeper.Config, r.lastPoll.Load(), r.keeper.stored()
	s := status.Source{
		Name: cfg.Name, Type: cfg.Type, Origin: r.keeper.Origin, Paused: cfg.Paused, Polling: polling,
		LastSuccess: stored.LastSuccess.Truncate(time.Second), NextPoll: next.UTC().Truncate(time.Second),
		Findings: r.findings(last), Doubts: r.keeper.content().doubts(cfg, stored),
	}
	if polling {
		s.Progress = status.Progress{Done: int(r.done.Load()), Found: int(r.found.Load())}
	}
	s.Incomplete = !s.Doubts.Whole()
	if !s.Paused {
		since := cmp.Or(s.LastSuccess, r.keeper.created)
		s.RefreshDue = r.scheduler.schedule.Next(since.Local()).UTC()
	}
	if last != nil {
		s.Held = last.held
	} else if slices.ContainsFunc(s.Doubts, func(d status.Doubt) bool { return d.Reason == status.RemovalHeld }) {
		served := r.keeper.content()
		held := heldOnRecord(cfg, served)
		s.Held = held.list(served)
		if len(held) > 0 {
			s.Findings = slices.Insert(s.Findings, 0, held.finding(cfg.Name))
		}
	}
	s.RemovalsHeld = len(s.Held)
	s.Phase, s.Message = phaseOf(s, last)
	return s
}

func phaseOf(s status.Source, last *Result) (phase status.Phase, message string) {
	first := func(wanted func(catalog.Finding) bool) string {
		if i := slices.IndexFunc(s.Findings, wanted); i >= 0 {
			return s.Findings[i].Message
		}
		return ""
	}
	errorCount := s.Count(catalog.Error)
	switch {
	case s.Paused && s.LastSuccess.IsZero():
		return status.Pending, "paused before the first poll"
	case !s.Paused && last == nil:
		return status.Pending, ""
	case last != nil && last.Err != nil:
		return status.Failed, last.Err.Error()
	case s.RemovalsHeld > 0:
		return status.Degraded, first(func(f catalog.Finding) bool { return f.Code == finding.RemovalsHeld })
	case errorCount > 0:
		message = first(func(f catalog.Finding) bool { return f.Severity == catalog.Error })
		if errorCount > 1 {
			message += fmt.Sprintf(" (and %d more)", errorCount-1)
		}
		return status.Degraded, message
	case s.Paused:
		return status.Succeeded, "paused; serving what is stored"
	}
	return status.Succeeded, first(func(f catalog.Finding) bool { return f.Repository == "" })
}
