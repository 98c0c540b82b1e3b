// Command olm-resolve asks OLM v0's own resolver where it takes installed bundles next.
// It reads a stream of JSON questions from standard input, and prints one answer for each.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-lifecycle-manager/pkg/controller/registry/resolver"
	"github.com/operator-framework/operator-lifecycle-manager/pkg/controller/registry/resolver/cache"
	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	packageName      = "package"
	channelName      = "channel"
	clusterNamespace = "operators"
)

type bundle struct {
	Name, Version string
}

type entry struct {
	bundle
	Replaces, SkipRange string
	Skips               []string
}

// question is one channel, with bundles that a cluster might have installed from it.
type question struct {
	Entries   []entry
	Installed []bundle
}

type answer struct {
	// Fresh is for a Subscription that has nothing installed.
	Fresh outcome
	// Upgrades has one outcome for each installed bundle.
	Upgrades []outcome
}

// outcome is empty if OLM leaves the cluster as it is.
type outcome struct {
	Installs, Error string
}

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "olm-resolve:", err)
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer) error {
	log := logrus.New()
	log.SetOutput(io.Discard)
	buffered := bufio.NewWriter(out)
	for questions := json.NewDecoder(in); questions.More(); {
		var q question
		if err := questions.Decode(&q); err != nil {
			return fmt.Errorf("read a question: %w", err)
		}
		a, err := ask(q, log)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(buffered).Encode(a); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func ask(q question, log *logrus.Logger) (answer, error) {
	catalog, err := loadCatalog(q.Entries, log)
	if err != nil {
		return answer{}, err
	}
	// The cluster's snapshot is valid only once, so the resolver reads it anew for each resolution.
	cluster := &cache.Snapshot{Valid: cache.ValidOnce()}
	clusterKey := cache.NewVirtualSourceKey(clusterNamespace)
	olm := resolver.NewDefaultResolver(cache.New(cache.StaticSourceProvider{catalogKey: catalog, clusterKey: cluster}), log)
	subscription := &v1alpha1.Subscription{
		ObjectMeta: metav1.ObjectMeta{Name: "subscription", Namespace: clusterNamespace},
		Spec:       &v1alpha1.SubscriptionSpec{CatalogSource: catalogKey.Name, CatalogSourceNamespace: catalogKey.Namespace, Package: packageName, Channel: channelName},
	}
	a := answer{Fresh: resolve(olm, subscription)}
	for _, installed := range q.Installed {
		// A CSV that has no version is left at 0.0.0.
		var spec v1alpha1.ClusterServiceVersionSpec
		if installed.Version != "" {
			if err := spec.Version.UnmarshalJSON([]byte(strconv.Quote(installed.Version))); err != nil {
				return answer{}, fmt.Errorf("no cluster can have %s installed: %w", installed.Name, err)
			}
		}
		csv := &cache.Entry{Name: installed.Name, Version: &spec.Version.Version, SourceInfo: &cache.OperatorSourceInfo{Catalog: clusterKey, Package: packageName, Subscription: subscription}}
		resolver.EnsurePackageProperty(csv, packageName, installed.Version)
		cluster.Entries, subscription.Status.InstalledCSV = []*cache.Entry{csv}, installed.Name
		a.Upgrades = append(a.Upgrades, resolve(olm, subscription))
	}
	return a, nil
}

func resolve(olm *resolver.Resolver, subscription *v1alpha1.Subscription) outcome {
	chosen, err := olm.Resolve([]string{clusterNamespace, catalogKey.Namespace}, []*v1alpha1.Subscription{subscription})
	switch {
	case err != nil:
		return outcome{Error: err.Error()}
	case len(chosen) > 1:
		return outcome{Error: fmt.Sprintf("OLM chose %d bundles of one package", len(chosen))}
	case len(chosen) == 1:
		return outcome{Installs: chosen[0].Name}
	}
	return outcome{}
}
