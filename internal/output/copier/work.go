package copier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/internal/bundles"
	"catalogsync/internal/loop"
	"catalogsync/internal/registries"
	"catalogsync/internal/transfer"
)

const (
	firstRetry, longestRetry = time.Second, 15 * time.Minute
	// longestLook bounds how long a bundle goes on waiting once somebody else has copied its images.
	longestLook = 30 * time.Second
	// stragglers is how many pieces of work may be left for them not to count as a backlog.
	stragglers = transfer.Parallel
	// parallelReads is how many bundles of one host are read at a time. Each is in memory meanwhile.
	parallelReads = 4
)

var (
	// errAwaited is no passing failure to the copier, so that it does not try again at once.
	errAwaited    = fmt.Errorf("%w: the leader has not copied it", transfer.ErrInvalid)
	errAbsent     = errors.New("it is not there")
	errUnreadable = errors.New("it is no sound bundle")
)

// attempt is how one piece of work stands.
type attempt struct {
	isRunning, onlyLooks bool
	// err is the last failure, and retry is when to try again.
	err      error
	failures int
	retry    time.Time
	backoff  loop.Backoff
}

func (a *attempt) end(err error) {
	a.isRunning, a.err = false, err
	if err == nil {
		*a = attempt{}
		return
	}
	a.backoff.First, a.backoff.Longest = firstRetry, longestRetry
	// Quay refuses to speak of a repository that does not exist yet, so any failure of a look may end with somebody's copy.
	if a.onlyLooks {
		a.backoff.Longest = longestLook
	}
	a.failures++
	a.retry = time.Now().Add(a.backoff.Next())
}

// shift lasts for as long as some work is running. Its copier bounds all copies, and fetches each layer once.
type shift struct {
	ctx     context.Context
	cancel  context.CancelFunc
	copier  *transfer.Copier
	running int
	// round is for new work. One keeps a failure to connect, so a retry gets another.
	round *round
	// remembered has, by host, what tells the copier of the earlier copies there.
	remembered sync.Map
}

// round is the connections that some batches of work share.
type round struct {
	*registries.Round
	reader  *bundles.Reader
	batches int
}

func (s *Service) endShift() {
	if s.shift != nil {
		s.shift.cancel()
		s.sent += s.shift.copier.Sent()
		s.shift = nil
	}
}

// retryNow follows what may have mended a failure.
func (s *Service) retryNow() {
	for _, each := range s.queue {
		each.retry = time.Time{}
	}
	for _, w := range s.catalogs {
		for _, each := range w.inOrder {
			each.retry = time.Time{}
		}
	}
	if s.shift != nil {
		s.shift.round = nil
	}
}

// batch is the work that one pass starts.
type batch struct {
	*Service
	shift *shift
	round *round
	leads bool
	// byHost has what is no copy. The copier has lanes of its own.
	byHost map[lane][]func()
	copies []task
}

// lane keeps a host that hangs from holding up another.
type lane struct {
	host  string
	width int
}

// task is an image as it stood when its work was started.
type task struct {
	image
	of *image
}

// start begins all work that is due, and returns when more will be.
func (s *Service) start(ctx context.Context, now time.Time) (next time.Time) {
	next = s.verified.Add(verifyEvery)
	if s.pruning || (s.shift != nil && s.shift.ctx.Err() != nil) {
		return next
	}
	b := &batch{Service: s, leads: s.leads, byHost: map[lane][]func(){}}
	count, hasRetry := 0, false
	take := func(a *attempt) bool {
		if a.isRunning || (s.isOnce && a.err != nil) {
			return false
		}
		if a.retry.After(now) {
			next = slices.MinFunc([]time.Time{next, a.retry}, time.Time.Compare)
			return false
		}
		count++
		a.isRunning, hasRetry = true, hasRetry || a.err != nil
		return true
	}
	for _, each := range s.queue {
		if each.isWanted && (each.inDoubt || each.mustReadTag || each.readsSignatures() || !each.isWhole()) && take(&each.attempt) {
			each.onlyLooks = !s.leads || len(each.origins) == 0
			b.addImage(task{*each, each})
		}
	}
	for _, w := range s.catalogs {
		for _, each := range w.inOrder {
			if each.mustRead() && each.subject.Bundle != nil && take(&each.attempt) {
				b.addReading(each)
			}
		}
	}
	if count > 0 {
		b.join(ctx, count, hasRetry)
		s.workers.Go(b.run)
	}
	return next
}

func (b *batch) join(ctx context.Context, count int, hasRetry bool) {
	s := b.Service
	if s.shift == nil {
		s.shift = &shift{copier: new(transfer.Copier)}
		s.shift.ctx, s.shift.cancel = context.WithCancel(ctx)
		s.lastOutcome = time.Now()
	}
	if s.shift.round == nil || hasRetry {
		cfg := s.followed.Config
		reader := s.env.Bundles.NewReader(bundles.Options{Config: cfg, Credentials: s.env.Credentials, Reach: bundles.Fetch, Requested: true})
		s.shift.round = &round{Round: registries.NewRound(cfg, s.env.Credentials), reader: reader}
	}
	b.shift, b.round = s.shift, s.shift.round
	b.shift.running += count
	b.round.batches++
}

func (b *batch) add(image string, width int, work func()) {
	host, _, _ := strings.Cut(image, "/")
	b.byHost[lane{host, width}] = append(b.byHost[lane{host, width}], work)
}

func (b *batch) addImage(t task) {
	switch {
	case len(t.origins) == 0:
		b.add(t.name.String(), transfer.Parallel, func() { b.look(t) })
	case b.leads && t.inDoubt && t.isWhole() && len(t.record.Parts) > 0:
		b.add(t.name.String(), transfer.Parallel, func() { b.verify(t) })
	default:
		b.copies = append(b.copies, t)
	}
}

func (b *batch) run() {
	var running sync.WaitGroup
	for lane, queue := range b.byHost {
		running.Go(func() {
			var group errgroup.Group
			group.SetLimit(lane.width)
			for _, work := range queue {
				group.Go(func() error {
					work()
					return nil
				})
			}
			_ = group.Wait() // Each failure is noted on its own image.
		})
	}
	byMirror := map[string][]task{}
	for _, t := range b.copies {
		host, _, _ := strings.Cut(t.name.String(), "/")
		byMirror[host] = append(byMirror[host], t)
	}
	for host, tasks := range byMirror {
		running.Go(func() { b.copyAll(host, tasks) })
	}
	running.Wait()

	b.mu.Lock()
	b.round.batches--
	isLast := b.round.batches == 0
	if isLast && b.shift.round == b.round {
		b.shift.round = nil
	}
	b.mu.Unlock()
	if isLast {
		b.round.Close()
		b.round.reader.Close()
	}
}

// finish notes an outcome. apply is called under the mutex, and returns the failure that counts.
func (b *batch) finish(a *attempt, apply func() error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := apply(); err != nil && b.shift.ctx.Err() != nil {
		a.isRunning = false
	} else {
		a.end(err)
	}
	b.hasNews, b.lastOutcome = true, time.Now()
	b.shift.running--
	if b.shift.running == 0 {
		b.Wake()
	}
}
