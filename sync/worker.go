package sync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	stdsync "sync"
	"sync/atomic"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/redact"
	"catalogsync/internal/source"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

// worker polls one source. Only one goroutine at a time does so, which is why polls never overlap.
type worker struct {
	engine   *Engine
	config   config.Source
	limits   config.Limits
	schedule cron.Schedule
	source   source.Source
	log      *slog.Logger
	created  time.Time
	content  atomic.Pointer[content]

	// These belong to the goroutine that polls.
	held      map[string]error
	wasDenied bool
	// loadChanges are what the config changed, before any poll.
	loadChanges []store.Change
	// damagedArchives is nil when they are due for a check.
	damagedArchives map[string]bool
	// unsaved is set while the content is ahead of the store, and dirty while there may be files to collect.
	unsaved, dirty bool

	wake chan struct{}
	// suspect asks for a check of the compiled files, and repair for their rebuilding.
	suspect, repair chan struct{}
	stop            func()

	mu        stdsync.Mutex
	pending   Request
	last      *Result
	polling   bool
	scheduled time.Time
	retry     time.Time
	// interrupt ends the running poll, if there is one.
	interrupt func()
}

func (w *worker) stored() store.Source { return w.engine.options.Store.Source(w.config.Name) }

func (w *worker) serve(next *content, changes []store.Change) {
	w.content.Store(next)
	w.engine.publish()
	w.announce(changes)
}

func (w *worker) announce(changes []store.Change) {
	for _, change := range changes {
		w.log.Info("package "+change.Kind, "package", change.Package, "from", change.From, "to", change.To)
	}
	if len(changes) > 0 {
		w.engine.options.Observer.Changed(w.config.Name, changes)
	}
}

func (w *worker) poll(ctx context.Context, request Request) Result {
	started := time.Now()
	known := sets.New(w.status().Findings...)
	if w.unsaved {
		w.serve(w.load(ctx, w.content.Load()))
	}
	p := poll{worker: w, request: request, held: map[string]error{}}
	err := p.run(ctx)
	if w.held = p.held; len(p.held) > 0 {
		p.findings = append(p.findings, p.heldFinding())
	}
	result := Result{
		Source: w.config.Name, Changes: p.changes, Err: redact.Error(err), Incomplete: p.incomplete,
		Duration: time.Since(started), findings: p.findings, held: len(p.held),
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		result.Err = ctx.Err()
		return result
	}
	for _, finding := range slices.Concat(p.findings, w.content.Load().findings) {
		if !known.Has(finding) {
			result.NewFindings = append(result.NewFindings, finding)
			w.log.Warn(finding.Message, "severity", finding.Severity, "code", finding.Code)
		}
	}
	if err != nil {
		w.log.Error("the poll failed; what was served stays served", "error", result.Err)
	}
	if w.dirty {
		w.dirty = false
		w.engine.collect()
	}
	// Observers go first, so that whoever sees the new status also sees its metrics.
	w.engine.options.Observer.Polled(result)
	w.mu.Lock()
	w.last = &result
	w.mu.Unlock()
	w.engine.options.Observer.Settled()
	return result
}

func (w *worker) status() status.Source {
	w.mu.Lock()
	last, polling, next := w.last, w.polling, w.scheduled
	if !w.retry.IsZero() && w.retry.Before(next) {
		next = w.retry
	}
	w.mu.Unlock()
	s := status.Source{
		Name: w.config.Name, Type: w.config.Type, Origin: origin(w.config), Paused: w.config.Paused, Polling: polling,
		LastSuccess: w.stored().LastSuccess.Truncate(time.Second), NextPoll: next.UTC().Truncate(time.Second), Findings: []catalog.Finding{},
	}
	if since := s.LastSuccess; !s.Paused {
		if since.IsZero() {
			since = w.created
		}
		s.RefreshDue = w.schedule.Next(since.Local()).UTC()
	}
	if last != nil {
		s.Findings, s.RemovalsHeld = append(s.Findings, last.findings...), last.held
	}
	served := w.content.Load()
	s.Findings, s.Incomplete = append(s.Findings, served.findings...), served.incomplete || len(served.records)+len(w.stored().Revisions) == 0

	first := func(wanted func(catalog.Finding) bool) string {
		if i := slices.IndexFunc(s.Findings, wanted); i >= 0 {
			return s.Findings[i].Message
		}
		return ""
	}
	switch errorCount := s.Count(catalog.Error); {
	case s.Paused && s.LastSuccess.IsZero():
		s.Phase, s.Message = status.Pending, "paused before the first poll"
	case !s.Paused && last == nil:
		s.Phase = status.Pending
	case last != nil && last.Err != nil:
		s.Phase, s.Message = status.Failed, last.Err.Error()
	case s.RemovalsHeld > 0:
		s.Phase, s.Message = status.Degraded, first(func(f catalog.Finding) bool { return f.Code == "removals-held" })
	case errorCount > 0:
		s.Phase, s.Message = status.Degraded, first(func(f catalog.Finding) bool { return f.Severity == catalog.Error })
		if errorCount > 1 {
			s.Message += fmt.Sprintf(" (and %d more)", errorCount-1)
		}
	case s.Paused:
		s.Phase, s.Message = status.Succeeded, "paused; serving what is stored"
	default:
		s.Phase, s.Message = status.Succeeded, first(func(f catalog.Finding) bool { return f.Repository == "" })
	}
	return s
}
