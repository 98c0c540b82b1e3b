package copier

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/output/mirror"
)

// Running is what some clusters have installed, or are about to.
//
// A ClusterExtension names no image, and a CSV does not name its bundle's. So each copy remembers the bundles that have needed it.
type Running struct {
	Bundles []string `json:"bundles"`
	// Images are named as at their source, or as in the mirror.
	Images []string `json:"images"`
}

// ReadRunning fails unless every cluster was read in full.
func ReadRunning(ctx context.Context, targets []cluster.Target, options cluster.Options) (*Running, error) {
	options.Plans = true
	each, failures := cluster.Each(ctx, targets, options, runningIn)
	if err := failures.Err(); err != nil {
		return nil, fmt.Errorf("nothing is pruned, since it is not sure what is needed:\n%w", err)
	}
	return &Running{
		Bundles: lists.Union(lists.FlatMap(each, func(r Running) []string { return r.Bundles })),
		Images:  lists.Union(lists.FlatMap(each, func(r Running) []string { return r.Images })),
	}, nil
}

func runningIn(c *cluster.Cluster) (Running, error) {
	if err := c.Incomplete(); err != nil {
		return Running{}, err
	}
	// Installs can be judged without the cluster's catalogs, but the images of those have to be spared too.
	if len(c.Skipped) > 0 {
		return Running{}, fmt.Errorf("list %ss: %w", c.Skipped[0].Kind, c.Skipped[0].Err)
	}
	var bundles, images []string
	for _, s := range c.Subscriptions {
		bundles = append(bundles, s.Status.InstalledCSV, s.Status.CurrentCSV)
		if s.Status.InstalledCSV == "" {
			bundles = append(bundles, s.Spec.StartingCSV)
		}
	}
	for _, e := range c.Extensions {
		bundles = append(bundles, e.Status.Install.Bundle.Name)
	}
	for _, csv := range c.CSVs {
		named, err := imagesIn(csv)
		if err != nil {
			return Running{}, fmt.Errorf("%s: %w", csv.Object, err)
		}
		bundles, images = append(bundles, csv.Name), append(images, named...)
	}
	for _, plan := range c.Plans {
		// A plan that waits for approval may get it at any time, and then needs what it was made with.
		if phase := plan.Status.Phase; phase != v1alpha1.InstallPlanPhaseComplete && phase != v1alpha1.InstallPlanPhaseFailed {
			bundles = append(bundles, plan.Spec.CSVs...)
		}
	}
	bundles = lists.Union(bundles)
	for _, plan := range c.Plans {
		for _, lookup := range plan.Status.Bundles {
			if _, isRunning := slices.BinarySearch(bundles, lookup.CSV); isRunning {
				images = append(images, lookup.Image)
			}
		}
	}
	for _, source := range c.CatalogSources {
		images = append(images, source.Spec.Image)
	}
	for _, each := range c.ClusterCatalogs {
		images = append(images, each.Spec.Source.Image.Ref)
	}
	// The names are parts of the dump's text, and would keep all of it in memory.
	return Running{lists.Map(bundles, strings.Clone), lists.Map(lists.Union(images), strings.Clone)}, nil
}

func imagesIn(csv *cluster.CSV) ([]string, error) {
	data, err := json.Marshal(csv.Manifest)
	if err != nil {
		return nil, err
	}
	needs, err := mirror.NeedsOf(new(catalog.Bundle), [][]byte{data})
	return lists.Map(needs.Images, mirror.Reference.String), err
}

// Needs returns a test of whether the clusters need a copy, by the bundles that it was made for and by its names and digest.
// A copy that does not say what it was made for may be any bundle's. r may be nil, and then needs nothing.
func (r *Running) Needs() func(neededBy []string, names ...string) bool {
	if r == nil {
		return func([]string, ...string) bool { return false }
	}
	bundles, images := lists.Set(r.Bundles, func(name string) string { return name }), namesAndDigests(r.Images)
	return func(neededBy []string, names ...string) bool {
		return (len(neededBy) == 0 && len(bundles) > 0) ||
			slices.ContainsFunc(neededBy, func(bundle string) bool { return bundles[bundle] }) ||
			slices.ContainsFunc(names, func(name string) bool { return images[name] })
	}
}

// namesAndDigests has each image's name in full, and its digest if it is named by one.
func namesAndDigests(images []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range images {
		if parsed, err := mirror.ParseReference(name); err == nil {
			set[parsed.String()], set[parsed.Digest()] = true, true
		}
	}
	delete(set, "")
	return set
}
