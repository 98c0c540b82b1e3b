package replica

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/age"
	"catalogsync/internal/age/ledger"
	"catalogsync/internal/kube"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// These annotations are on the peers' Lease.
const (
	agesAnnotation = "catalogsync/ages"
	// A replica that starts may find bundles that no other has seen yet, and may have missed others. It asks,
	// and another answers once it has polled and added them.
	askedAnnotation    = "catalogsync/ages-asked"
	answeredAnnotation = "catalogsync/ages-answered"
	// This has the question that was answered, a space, and the address of the replica that answered it. An earlier release writes none.
	answeredAtAnnotation = "catalogsync/ages-answered-at"
	// A question is the replica's identity, and has this suffix if the replica has kept its store.
	keptStoreSuffix = "/restarted"
)

// A new replica waits this long for an answer, and then goes by the ages that are shared.
const answerTimeout = 2 * time.Minute

var errTooManyAges = fmt.Errorf("%d or more bundles are younger than minAge, which is more than replicas can tell a new one; "+
	"it stays unready while another is ready", age.TableSize)

// ages keeps this replica's ages of bundles equal to those of the others. At the start, it also finds a replica whose memory this one can take over.
// It is for use by one goroutine.
type ages struct {
	peer
	ledger  *ledger.Ledger
	renewal lastRenewal
	merged  mergeResult
	// askedAt is when this replica's question was written, and askedBefore is the question that it replaced.
	askedAt     time.Time
	askedBefore string
	// hasCompany is set if another replica seems to be there to answer, and isCaughtUp once the question has been settled.
	hasCompany, isCaughtUp bool
	// polledFor is the last question for which this replica has started polls.
	polledFor string
}

// mergeResult is what the ledger, at one revision, made of the table in one text.
type mergeResult struct {
	revision ledger.Revision
	read     string
	table    age.Table
	write    string
	err      error
}

func (a *ages) exchange(ctx context.Context, cache *kube.Cache) error {
	if !cache.Listed() {
		return nil // Peers reports why.
	}
	lease, sources := cache.Get(a.lease.Name), a.ledger.SourcesWithMinAge()
	spec, _ := kube.Decode[leaseSpec](lease, "spec")
	a.renewal.observe(spec)
	asked, answered := kube.Annotation(lease, askedAnnotation), kube.Annotation(lease, answeredAnnotation)
	awaits, patch := a.ledger.AwaitsPeers(), map[string]string{}

	// The polls are looked at before the merge, so that an answer goes with all that they found.
	if !awaits && asked != answered && asked != a.identity+keptStoreSuffix && a.daemon.Ready() == nil && a.hasPolledFor(asked, sources) {
		patch[answeredAnnotation] = asked
		// One that has only just started may be further behind than the one that asks, unless that has nothing.
		if a.isCaughtUp || !strings.HasSuffix(asked, keptStoreSuffix) {
			patch[answeredAtAnnotation] = asked + " " + a.daemon.Address().String()
		}
	}
	var problem error
	if len(sources) > 0 {
		a.merge(kube.Annotation(lease, agesAnnotation))
		problem = a.merged.err
		if a.merged.write != a.merged.read {
			patch[agesAnnotation] = a.merged.write
		}
	}
	// A replica that has kept its store is ready at once, and its own renewals then hide those of the others.
	a.hasCompany = a.renewal.heldByAnother(a.identity) || (a.hasCompany && !awaits)
	switch {
	case a.isCaughtUp:
	case len(sources) == 0 || !a.hasCompany:
		a.catchUp(netip.AddrPort{})
	case awaits && a.merged.table.Full(a.ledger.Horizon()):
		problem = errors.Join(problem, errTooManyAges)
	case a.askedAt.IsZero() && awaits:
		if a.idle(sources) {
			patch[askedAnnotation] = a.identity
		}
	case a.askedAt.IsZero():
		// This replica is in no hurry, and lets a new one have its answer first.
		if a.idle(sources) && asked == answered {
			patch[askedAnnotation] = a.identity + keptStoreSuffix
		}
	// The answer to a later question, of another new replica, answers this one too.
	case asked == answered && asked != a.askedBefore && asked != "", time.Since(a.askedAt) > answerTimeout:
		address, _ := netip.ParseAddrPort(strings.TrimPrefix(kube.Annotation(lease, answeredAtAnnotation), asked+" "))
		a.catchUp(address)
	}
	// The first replica that is ready creates the Lease.
	if len(patch) == 0 || lease == nil {
		return problem
	}
	_, err := a.client.Merge(ctx, a.lease, kube.Encode(kube.Manifest[leaseSpec]{
		TypeMeta: kube.Lease.TypeMeta(), Metadata: metav1.ObjectMeta{Name: a.lease.Name, ResourceVersion: lease.GetResourceVersion(), Annotations: patch},
	}))
	if apierrors.IsConflict(err) {
		return problem // The watch brings the newer Lease, and with it another exchange.
	} else if err == nil && patch[askedAnnotation] != "" {
		a.askedAt, a.askedBefore = time.Now(), asked
	}
	return errors.Join(problem, err)
}

// catchUp ends this process's one question. The address is not valid if no replica has said where its memory can be fetched.
func (a *ages) catchUp(from netip.AddrPort) {
	a.isCaughtUp = true
	if from.IsValid() && from != a.daemon.Address() {
		a.daemon.RecallFrom(from)
	}
	if a.ledger.AwaitsPeers() {
		a.ledger.HeardPeers()
	}
}

// merge gives the ledger the shared table, unless neither has changed.
func (a *ages) merge(text string) {
	revision := a.ledger.Revision()
	if a.merged.revision == revision && a.merged.read == text && a.merged.err == nil {
		return
	}
	shared, unreadable := age.DecodeTable(text)
	if unreadable != nil {
		unreadable = fmt.Errorf("the annotation %s of %s is unreadable, and is written anew: %w", agesAnnotation, a.lease, unreadable)
	}
	table, err := a.ledger.Merge(shared)
	a.merged = mergeResult{revision: revision, read: text, table: table, write: table.Encode(), err: errors.Join(unreadable, err)}
}

// hasPolledFor starts polls for a question that is new, and reports whether they have ended.
func (a *ages) hasPolledFor(question string, sources []string) bool {
	if a.polledFor != question {
		a.polledFor = question
		for _, source := range sources {
			a.daemon.Poll(source, sync.Request{Recheck: true})
		}
	}
	return a.idle(sources)
}

// idle reports whether each of the sources has been polled, and has no poll running or waiting.
func (a *ages) idle(sources []string) bool {
	return !slices.ContainsFunc(a.daemon.EngineStatus().Sources, func(s status.Source) bool {
		return slices.Contains(sources, s.Name) && !s.Paused && (s.Polling || s.Phase == status.Pending)
	})
}
