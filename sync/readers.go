package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/ingest"
	"catalogsync/internal/source"
)

const (
	// A repository hangs once one of its requests has heard nothing for this long.
	hangsAfter     = time.Second
	hangCheckEvery = 100 * time.Millisecond
	// After this many timeouts, the rest of a repository is left to the next poll, which they would otherwise hold up.
	maxTimeouts = httpclient.Parallel
)

var errGivenUp = fmt.Errorf("timeout: the server sent nothing for %d of this repository's items, so the rest wait for the next poll", maxTimeouts)

// reading is the work for one item.
type reading struct {
	repository string
	// failedBefore is set if the last poll could not read the item.
	failedBefore bool
	read         func(context.Context) ingest.Outcome
}

// lane is one repository's share of the readings.
type lane struct {
	ctx    context.Context
	giveUp context.CancelCauseFunc
	// The watch is allocated apart, since an idle connection can keep its context, and must not keep the lane's artifacts with it.
	watch   *httpclient.Watch
	waiting []reading
	running int
	// timeouts counts the readings that ended because the server fell silent.
	timeouts int
	outcomes []ingest.Outcome
}

type laneOutcome struct {
	repository string
	ingest.Outcome
}

// readers shares a source's workers among its repositories, so that one whose requests hang keeps no other waiting.
// Only the goroutine that made it may call its methods.
//
// It samples how long each repository has been silent, so that the finished ones can be committed early. When one repository
// of four hangs, the others are served after 1.2 s. Without the sampling they would wait for the poll to end, after 30 s.
type readers struct {
	// unfinished has the lanes with a reading that waits or runs.
	unfinished map[string]*lane
	// queue has the repositories with a reading that waits, in order.
	queue            []string
	workers, running int
	results          chan laneOutcome
	// finished has the outcomes of the lanes that have ended since next last returned.
	finished []ingest.Outcome
	// reportedHanging is set once next has returned for a hang.
	reportedHanging bool
}

// workersFor keeps few packages in memory at once where no network is waited for. The extra worker reads while the others compile.
func workersFor(listing source.Listing) int {
	if listing.OnDisk {
		return min(runtime.GOMAXPROCS(0)+1, httpclient.Parallel)
	}
	return httpclient.Parallel
}

func newReaders(ctx context.Context, readings []reading, workers int) *readers {
	r := &readers{workers: workers, unfinished: map[string]*lane{}, results: make(chan laneOutcome)}
	// What failed before goes last and in a new order each time, so that the same items are not given up on at every poll.
	retries := slices.DeleteFunc(slices.Clone(readings), func(work reading) bool { return !work.failedBefore })
	fresh := slices.DeleteFunc(readings, func(work reading) bool { return work.failedBefore })
	rand.Shuffle(len(retries), func(i, j int) { retries[i], retries[j] = retries[j], retries[i] })
	for _, work := range append(fresh, retries...) {
		l := r.unfinished[work.repository]
		if l == nil {
			l = &lane{watch: new(httpclient.Watch)}
			l.ctx, l.giveUp = context.WithCancelCause(l.watch.Attach(ctx))
			r.unfinished[work.repository] = l
			r.queue = append(r.queue, work.repository)
		}
		l.waiting = append(l.waiting, work)
	}
	return r
}

// next works until all is read, or until only repositories that hang are left, which it then names.
// It returns the outcomes of the repositories that have been read in full since the last call.
func (r *readers) next() (outcomes []ingest.Outcome, hanging []string) {
	ticks := time.NewTicker(hangCheckEvery)
	defer ticks.Stop()
	for len(r.unfinished) > 0 && hanging == nil {
		for r.running < r.workers && len(r.queue) > 0 {
			r.startOne()
		}
		select {
		case result := <-r.results:
			r.record(result)
		case <-ticks.C:
			if (len(r.finished) > 0 || !r.reportedHanging) && r.allHang() {
				hanging, r.reportedHanging = slices.Sorted(maps.Keys(r.unfinished)), true
			}
		}
	}
	outcomes, r.finished = r.finished, nil
	return outcomes, hanging
}

// startOne gives a worker to the repository that has the fewest.
func (r *readers) startOne() {
	best := 0
	for i, repository := range r.queue {
		running := r.unfinished[repository].running
		if running < r.unfinished[r.queue[best]].running {
			best = i
		}
		if running == 0 {
			break
		}
	}
	l := r.unfinished[r.queue[best]]
	work := l.waiting[0]
	l.waiting = l.waiting[1:]
	if len(l.waiting) == 0 {
		r.queue = slices.Delete(r.queue, best, best+1)
	}
	l.running++
	r.running++
	go func() { r.results <- laneOutcome{work.repository, work.read(l.ctx)} }()
}

func (r *readers) record(result laneOutcome) {
	l := r.unfinished[result.repository]
	l.running--
	r.running--
	if errors.Is(context.Cause(l.ctx), errGivenUp) && errors.Is(result.Err, context.Canceled) {
		result.Err = errGivenUp
	} else if errors.Is(result.Err, httpclient.ErrStalled) {
		l.timeouts++
		if l.timeouts == maxTimeouts {
			l.giveUp(errGivenUp)
		}
	}
	l.outcomes = append(l.outcomes, result.Outcome)
	if l.running+len(l.waiting) == 0 {
		l.giveUp(nil)
		delete(r.unfinished, result.repository)
		r.finished = append(r.finished, l.outcomes...)
	}
}

func (r *readers) allHang() bool {
	for _, l := range r.unfinished {
		if l.watch.Silence() < hangsAfter {
			return false
		}
	}
	return true
}

// stop ends the readings that are left, and waits for them.
func (r *readers) stop() {
	for _, l := range r.unfinished {
		l.giveUp(nil)
	}
	for len(r.unfinished) > 0 {
		r.next()
	}
}
