package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/lists"
	"catalogsync/internal/store"
)

// awaitsPeersNote keeps a restart from ending the wait.
const awaitsPeersNote = "ages/awaitsPeers"

// JoinReplicas says that there may be other replicas. If the store is new, nothing counts as old until HeardPeers is called.
// It must come before the first poll.
func (l *Ledger) JoinReplicas() {
	if len(l.store.SourceNames()) == 0 || len(l.store.Note(awaitsPeersNote)) > 0 {
		l.setAwaitsPeers(true, []byte("yes"))
	}
}

// HeardPeers says that Merge has been given all that the other replicas know.
func (l *Ledger) HeardPeers() {
	l.setAwaitsPeers(false, nil)
	l.noteCorrection()
}

func (l *Ledger) setAwaitsPeers(awaits bool, note []byte) {
	if err := l.store.SetNote(awaitsPeersNote, note); err != nil {
		l.log.Warn("cannot store whether the other replicas have told their ages", "error", err)
	}
	l.awaitsPeers.Store(awaits)
}

// AwaitsPeers reports whether HeardPeers is still to be called.
func (l *Ledger) AwaitsPeers() bool { return l.awaitsPeers.Load() }

// SourcesWithMinAge returns the sources whose ages some rule asks for. Only theirs are shared.
func (l *Ledger) SourcesWithMinAge() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.minAges))
}

// Revision changes whenever Merge may have something new to say.
type Revision struct{ commits, begun int }

// Revision returns the present revision.
func (l *Ledger) Revision() Revision {
	// A first sync that serves nothing commits no ages, and still has to be told of.
	begun := lists.Filter(l.SourcesWithMinAge(), func(source string) bool { return l.store.Source(source).Listings.Began != 0 })
	return Revision{int(l.commits.Load()), len(begun)}
}

// Horizon is the time before which a bundle is too old for any rule to hold it back.
func (l *Ledger) Horizon() age.Time {
	now, longest := l.Now(), time.Duration(0)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, minAge := range l.minAges {
		longest = max(longest, minAge)
	}
	return age.At(now.Add(-longest))
}

// Merge takes over what the replicas' table knows better, and returns the table with what this replica knows better.
// The table is of use even if there is an error. Calls must not overlap.
func (l *Ledger) Merge(table age.Table) (age.Table, error) {
	l.mu.Lock()
	changed := !maps.Equal(l.shared.Seen, table.Seen) || !maps.Equal(l.shared.Began, table.Began)
	l.shared = table
	l.mu.Unlock()
	news, horizon := age.Table{Began: map[string]age.Time{}, Seen: map[age.Key]age.Time{}}, l.Horizon()
	var failure error
	for _, source := range l.SourcesWithMinAge() {
		failure = errors.Join(failure, l.mergeSource(source, table, news, horizon))
	}
	if changed {
		l.noteCorrection()
	}
	next, refused := table.With(news, horizon)
	if refused > 0 {
		tooMany := fmt.Errorf("more than %d bundles are younger than minAge, so the replicas may serve %d of them at different times", age.TableSize, refused)
		failure = errors.Join(failure, tooMany)
	}
	return next, failure
}

// mergeSource stores the table's corrections, since the table forgets. It adds to news what the table lacks.
func (l *Ledger) mergeSource(source string, table, news age.Table, horizon age.Time) error {
	began := l.store.Source(source).Listings.Began
	if earliest, found := table.Began[source]; began != 0 && (!found || began < earliest) {
		news.Began[source] = began
	}
	own := map[age.Key]age.Time{}
	err := l.store.CorrectAges(source, func(pkg string, sighting age.Sighting) age.Stamp {
		key := age.KeyOf(source, pkg, sighting.Identity)
		settled := table.Settle(source, began, key, sighting.Stamp)
		if shared, found := table.Seen[key]; (found && settled.Entry() < shared) || (!found && !settled.Old && settled.Seen >= horizon) {
			own[key] = settled.Entry()
		}
		return settled
	})
	// A replica that cannot keep a correction would ask for it again and again.
	if !errors.Is(err, store.ErrWrite) {
		maps.Copy(news.Seen, own)
	}
	return err
}
