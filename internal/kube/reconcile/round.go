package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"catalogsync/internal/kube/announce"
	"catalogsync/internal/kube/replica"
)

// A round's writes are given up after this long, so that a silent API server cannot hold up the next round.
const writeTimeout = time.Minute

// round reconciles once. The status shows both errors, but only a failure is retried:
// a problem is a broken watch or a name conflict, and a watch wakes the loop when either ends.
func (l *Loop) round(ctx context.Context) (problem, failure error) {
	// The legacy objects come first, because they add catalogs. Nothing is written until they have loaded.
	legacyLoading := l.legacy.Loading()
	if !legacyLoading {
		if err := l.legacy.Update(); err != nil {
			return nil, err
		}
	}
	election := replica.ElectionState{Term: ctx} // Without an election, this replica always leads.
	if l.election != nil {
		election = l.election.State()
	}
	leading := election.Term != nil
	// This comes before the catalogs are read, which lack what minAge might hold back for as long as it is set.
	awaitsAges := l.awaitsAges()
	writing := leading && !legacyLoading && awaitsAges == nil

	// Events are taken before the catalogs are read, so that the catalogs include every change that the Events tell of.
	// A follower drops its Events, because the leader sends the same ones. While no leader is known, they stay in the queue.
	var events []announce.Event
	if writing || election.AnotherLeads {
		events = l.events.Take()
	}
	catalogs := l.readCatalogs()
	l.announcer.WatchCatalogSources(ctx, l.defaultNamespace(), catalogs)
	l.catchUp.PollIfBehind(catalogs, leading)
	l.unready.Store(new(cmp.Or(awaitsAges, l.whyUnready(catalogs, legacyLoading))))

	problem = errors.Join(l.announcer.Problem(), l.legacy.Problem())
	if !writing {
		return problem, nil
	}
	conflicts, failure := l.write(election.Term, catalogs, events)
	return errors.Join(problem, conflicts), failure
}

// write is the leader's part of a round. It stops when the term ends.
func (l *Loop) write(term context.Context, catalogs announce.Catalogs, events []announce.Event) (conflicts, failure error) {
	ctx, cancel := context.WithTimeout(term, writeTimeout)
	defer cancel()
	failure = l.announcer.Announce(ctx, catalogs)
	for _, c := range catalogs {
		// A conflict gets an Event only in the round in which it first shows.
		if c.Conflict != nil && !slices.Contains(*l.problems.Load(), c.Conflict.Error()) {
			events = append(events, announce.ConflictEvent(c))
		}
		conflicts = errors.Join(conflicts, c.Conflict)
	}
	return conflicts, errors.Join(
		failure,
		l.announcer.Prune(ctx, catalogs),
		l.legacy.WriteStatus(ctx, catalogs),
		l.events.Send(ctx, l.client, events, catalogs),
	)
}
