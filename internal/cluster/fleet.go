package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// DefaultTimeout is how long the reading of one cluster may take.
const DefaultTimeout = time.Minute

// Most of the time for a context goes on waiting, and all of it for one that does not answer.
const contextsAtOnce = 16

// Options say what to read, and how.
type Options struct {
	// Kubeconfig is a file, or empty for whichever kubectl would use.
	Kubeconfig string
	// Namespace, if set, is given to objects that have none, and leaves out those of any other.
	Namespace string
	// Plans has the InstallPlans listed too. Surroundings has those listed, with OperatorGroups, CatalogSources and Jobs, and fills Others.
	Plans, Surroundings bool
	// Timeout is for each cluster. Zero stands for DefaultTimeout.
	Timeout time.Duration
}

// Target is a dump if it has a Path, and else the kubeconfig context of its Name. The zero value is the current context.
type Target struct{ Name, Path string }

// ParseTarget reads NAME=DUMP or CONTEXT.
func ParseTarget(text string) (Target, error) {
	name, path, isDump := strings.Cut(text, "=")
	if name == "" || (isDump && path == "") {
		return Target{}, errors.New("write NAME=DUMP for a file or a folder, or the name of a kubeconfig context")
	}
	return Target{name, path}, nil
}

// Failure names a cluster that could not be read, or only in part. Its text is printable.
type Failure struct {
	Cluster string `json:"cluster"`
	Error   string `json:"error"`
}

// Failures are in the order in which the clusters were given.
type Failures []Failure

// Err has a line for each failure, and is nil if there is none.
func (all Failures) Err() error {
	return errors.Join(lists.Map(all, func(f Failure) error { return fmt.Errorf("cannot read cluster %s: %s", f.Cluster, f.Error) })...)
}

// Each reads clusters side by side, and returns what use makes of each, so that only a few are in memory at once.
// A cluster that cannot be read has the zero result. If use fails, the cluster has both its result and a failure.
func Each[T any](ctx context.Context, targets []Target, options Options, use func(*Cluster) (T, error)) ([]T, Failures) {
	results, failures := make([]T, len(targets)), make(Failures, len(targets))
	dumps, contexts := make(chan struct{}, runtime.GOMAXPROCS(0)), make(chan struct{}, contextsAtOnce)
	var group sync.WaitGroup
	for i, target := range targets {
		slots := contexts
		if target.Path != "" {
			slots = dumps
		}
		group.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			name, c, err := target.readInTime(ctx, options)
			if err == nil {
				results[i], err = use(c)
			}
			if err != nil {
				failures[i] = Failure{redact.Line(name), redact.Line(redact.Error(err).Error())}
			}
		})
	}
	group.Wait()
	return results, lists.Filter(failures, func(f Failure) bool { return f != Failure{} })
}

// ownName is the name of a cluster that is reached with no kubeconfig.
const ownName = "local"

// readInTime leaves a read behind that is late, since a pipe and a kubeconfig's login program heed no deadline.
func (t Target) readInTime(ctx context.Context, options Options) (name string, c *Cluster, err error) {
	timeout := cmp.Or(options.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it was not read within %s; --cluster-timeout allows more", timeout))
	defer cancel()
	name = t.Name
	read := func() (*Cluster, error) { return ReadFiles(name, []string{t.Path}, options) }
	if t.Path == "" {
		client, err := Connect(options.Kubeconfig, t.Name)
		if err != nil {
			return cmp.Or(name, ownName), nil, err
		}
		name = cmp.Or(client.Context, ownName)
		read = func() (*Cluster, error) { return ReadLive(ctx, name, client, options) }
	}
	type outcome struct {
		cluster *Cluster
		err     error
	}
	done := make(chan outcome, 1)
	go func() {
		c, err := read()
		done <- outcome{c, err}
	}()
	select {
	case result := <-done:
		return name, result.cluster, cmp.Or(context.Cause(ctx), result.err)
	case <-ctx.Done():
		return name, nil, context.Cause(ctx)
	}
}

// Fleet is what some clusters run.
type Fleet struct {
	// Clusters names those that were read in full, and Failures the others.
	Clusters []string
	Failures Failures
	Installs []Install
}

// ReadFleet also has the installs of a cluster that was read only in part.
func ReadFleet(ctx context.Context, targets []Target, options Options) Fleet {
	parts, failures := Each(ctx, targets, options, func(c *Cluster) (Fleet, error) {
		if err := c.Incomplete(); err != nil {
			return Fleet{Installs: c.Installs()}, err
		}
		return Fleet{Clusters: []string{c.Name}, Installs: c.Installs()}, nil
	})
	return Fleet{
		Clusters: lists.FlatMap(parts, func(part Fleet) []string { return part.Clusters }),
		Failures: failures,
		Installs: slices.Concat(lists.Map(parts, func(part Fleet) []Install { return part.Installs })...),
	}
}
