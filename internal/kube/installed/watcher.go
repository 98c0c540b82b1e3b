// Package installed follows what the daemon's own cluster has installed, and keeps the verdict on each install up to date. It only reads.
//
// It watches Subscriptions and ClusterExtensions, and the CatalogSources and ClusterCatalogs that tell whose catalog those use.
// It does not watch CSVs, of which a cluster may have thousands of large copies. For an install from our catalogs it reads the one CSV,
// and does so again only during an upgrade. Until the first reading, the verdict goes by the version that the catalog gives that name.
package installed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/cluster"
	"catalogsync/internal/history"
	"catalogsync/internal/kube"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
)

// A CSV is asked for again this often while its upgrade is unfinished, or while it cannot be read.
const recheckPeriod = 10 * time.Second

var watchedKinds = [...]string{cluster.SubscriptionKind, cluster.ExtensionKind, cluster.CatalogSourceKind, cluster.ClusterCatalogKind}

// Daemon has the catalogs that installs are judged against.
type Daemon interface {
	Build() *build.Build
	// Config returns the config file's content, without the legacy objects.
	Config() *config.Config
	History() history.State
}

// Watcher runs on every replica, since it writes nothing.
type Watcher struct {
	client *kube.Client
	daemon Daemon
	log    *slog.Logger
	wake   chan struct{}

	mu        sync.Mutex
	inventory *inventory
	// build and config are what the inventory's catalogs were made from.
	build  *build.Build
	config *config.Config
	// problems says for each kind why it cannot be read, or has "". It lacks a kind until the first attempt has ended.
	problems map[string]string
}

// NewWatcher sends no request.
func NewWatcher(daemon Daemon, client *kube.Client, log *slog.Logger) *Watcher {
	return &Watcher{client: client, daemon: daemon, log: log, wake: make(chan struct{}, 1), inventory: newInventory(), problems: map[string]string{}}
}

// Wake follows a change to the catalogs or the config.
func (w *Watcher) Wake() { loop.Wake(w.wake) }

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	for _, kind := range watchedKinds {
		watches.Go(func() { w.client.Follow(ctx, cluster.Resource(kind), follower{w, kind}) })
	}
	recheck := time.NewTicker(recheckPeriod)
	defer recheck.Stop()
	for wake := w.wake; ; {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-recheck.C:
			w.mu.Lock()
			w.inventory.doubtUpgrades()
			w.mu.Unlock()
		}
		err := w.readCSVs(ctx)
		if ctx.Err() != nil {
			return
		}
		w.setProblem(cluster.CSVKind, err)
		wake = w.wake
		if err != nil {
			wake = nil // Otherwise every change would repeat the request that has failed.
		}
	}
}

// readCSVs asks for one at a time, which leaves room under the client's rate limit for the daemon's writes.
func (w *Watcher) readCSVs(ctx context.Context) error {
	for {
		w.mu.Lock()
		w.catchUp()
		subscription, name, found := w.inventory.nextUnread()
		w.mu.Unlock()
		if !found {
			return nil
		}
		facts, err := w.readFacts(ctx, subscription.Namespace, name)
		if err != nil {
			return err
		}
		w.mu.Lock()
		w.inventory.setCSV(subscription, name, facts)
		w.mu.Unlock()
	}
}

func (w *Watcher) readFacts(ctx context.Context, namespace, name string) (csvFacts, error) {
	csv, err := w.readCSV(ctx, namespace, name)
	if csv == nil {
		return csvFacts{}, err
	}
	var replaced *cluster.CSV
	if csv.Status.Phase != v1alpha1.CSVPhaseSucceeded {
		replaced, err = w.readCSV(ctx, namespace, csv.Spec.Replaces)
	}
	return csvFacts{csv.Spec.Version, csv.Spec.Release, csv.Leaving(replaced)}, err
}

// readCSV returns nil if there is none of that name.
func (w *Watcher) readCSV(ctx context.Context, namespace, name string) (*cluster.CSV, error) {
	// The client would refuse some such names, and one odd object would then stop the report for the whole cluster.
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	resource := cluster.Resource(cluster.CSVKind)
	kind := kube.Kind{APIVersion: resource.GroupVersion().String(), Name: cluster.CSVKind, Plural: resource.Resource}
	object, err := w.client.Get(ctx, kind.Ref(namespace, name))
	if object == nil || err != nil {
		return nil, err
	}
	return cluster.CSVOf(cluster.ObjectOf(object.Object)), nil
}

// catchUp judges by the build that is being served. The caller holds the lock.
func (w *Watcher) catchUp() {
	if b, cfg := w.daemon.Build(), w.daemon.Config(); b != w.build || cfg != w.config {
		w.build, w.config = b, cfg
		w.inventory.setCatalogs(installs.WithPast(installs.GraphsOf(b, cfg), w.daemon.History()))
	}
	w.inventory.judgeOutdated()
}

// Live returns the installs as they stand now.
func (w *Watcher) Live() installs.Live {
	w.mu.Lock()
	defer w.mu.Unlock()
	live := installs.Live{Watched: true, Problem: w.problem()}
	for _, kind := range watchedKinds {
		if _, hasAnswered := w.problems[kind]; !hasAnswered {
			live.Problem = cmp.Or(live.Problem, "the cluster has not been read yet")
			return live
		}
	}
	w.catchUp()
	live.Verdicts = w.inventory.verdicts()
	if live.Problem != "" {
		// Good news that may be out of date is dropped. Bad news stays, so that an outage of the API server ends no alert.
		live.Verdicts = live.NeedingAttention()
	}
	return live
}

// Describe adds the state of the watch, and the number of installs in each state, to the status.
func (w *Watcher) Describe(s *status.Status) {
	live := w.Live()
	s.Installs = &status.Installs{Problem: live.Problem, States: map[string]int{}}
	for _, verdict := range live.Verdicts {
		s.Installs.States[verdict.Word()]++
	}
}

// problem returns the first, since one cause usually stops every watch.
func (w *Watcher) problem() (first string) {
	for _, kind := range watchedKinds {
		first = cmp.Or(first, w.problems[kind])
	}
	return cmp.Or(first, w.problems[cluster.CSVKind])
}

// setProblem logs only when the report stops, and when it resumes.
func (w *Watcher) setProblem(kind string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.problem()
	w.problems[kind] = describe(kind, err)
	if after := w.problem(); before == "" && after != "" {
		w.log.Warn("cannot report installs; polling and serving go on", "problem", after, "error", redact.Error(err))
	} else if before != "" && after == "" {
		w.log.Info("installs are reported again")
	}
}

// describe names no namespace, since anybody may see the status.
func describe(kind string, err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("the daemon may not read %ss in all namespaces; bind the ClusterRole catalogsync-installs to it, or turn off kubernetes.reportInstalls", kind)
	case kind == cluster.CSVKind:
		return fmt.Sprintf("cannot read a %s; the log says why", kind)
	}
	if failed, isRequest := errors.AsType[*url.Error](err); isRequest {
		err = failed.Err // The URL of a later page has the name of an object in it.
	}
	return fmt.Sprintf("cannot watch %ss: %s", kind, redact.Line(err.Error()))
}

// follower passes the objects of one kind to the inventory.
type follower struct {
	*Watcher
	kind string
}

func (f follower) Put(object *kube.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inventory.put(cluster.ObjectOf(object.Object))
	f.Wake()
}

func (f follower) Delete(name types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inventory.delete(key{f.kind, name})
	f.Wake()
}

func (f follower) Following(err error) { f.setProblem(f.kind, err) }
