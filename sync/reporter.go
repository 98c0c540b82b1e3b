package sync

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// This file tells the log, the observer and the status what has happened to a source.

// findings returns those of a poll, which may be nil, and then those of the content.
func (f *follower) findings(poll *Result) []catalog.Finding {
	findings := []catalog.Finding{}
	if poll != nil {
		findings = append(findings, poll.findings...)
	}
	return append(findings, f.content().Findings...)
}

// polled reports the end of a poll, and returns its result with the findings that are news. before has the content's from before the poll.
func (f *follower) polled(result Result, before []catalog.Finding) Result {
	known := f.toldOf.Clone().Insert(before...)
	if result.Err == nil {
		f.toldOf = nil
	}
	f.toldOf = f.toldOf.Clone().Insert(result.findings...)
	for _, found := range f.findings(&result) {
		if !known.Has(found) {
			result.NewFindings = append(result.NewFindings, found)
			f.Log.Warn(found.Message, "severity", found.Severity, "code", found.Code)
		}
	}
	if result.Err != nil {
		f.Log.Error("the poll failed; what was served stays served", "error", result.Err)
	}
	f.Log.Debug("poll ended", "read", f.done.Load(), "seconds", result.Duration.Seconds())
	// The observer goes first, so that whoever sees the new status also sees its metrics.
	f.engine.options.Observer.Polled(result)
	f.lastPoll.Store(new(result))
	f.engine.options.Observer.Settled()
	return result
}

func (f *follower) status() status.Source {
	// The scheduler is read first, so that a poll which it shows as ended is in all the rest.
	polling, next := f.scheduler.state()
	cfg, last, stored := f.Config, f.lastPoll.Load(), f.stored()
	s := status.Source{
		Name: cfg.Name, Type: cfg.Type, Origin: f.Origin, Paused: cfg.Paused, Polling: polling,
		LastSuccess: stored.LastSuccess.Truncate(time.Second), NextPoll: next.UTC().Truncate(time.Second),
		Findings: f.findings(last), Doubts: f.content().doubts(cfg, stored), Signers: f.content().signing().tallies,
	}
	if polling {
		s.Progress = status.Progress{Done: int(f.done.Load()), Found: int(f.found.Load())}
	}
	_, s.Incomplete = s.Doubts.Missing()
	if !s.Paused {
		since := cmp.Or(s.LastSuccess, f.created)
		s.RefreshDue = f.scheduler.schedule.Next(since.Local()).UTC()
	}
	if last != nil {
		s.Held = last.held
	} else if slices.ContainsFunc(s.Doubts, func(d status.Doubt) bool { return d.Reason == status.RemovalHeld }) {
		served := f.content()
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
	first := func(wanted func(catalog.Finding) bool) string { return lists.First(s.Findings, wanted).Message }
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
