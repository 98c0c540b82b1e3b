package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"catalogsync/internal/lists"
)

// dumpCommand writes a dump. A cluster that lacks one of the two OLMs has none of that one's kinds.
const dumpCommand = "`kubectl get subscriptions.operators.coreos.com,csv,installplans,catalogsources -A -o yaml`, " +
	"or for OLM v1 `kubectl get clusterextensions,clustercatalogs -o yaml`"

// Incomplete returns a reason to think that the cluster runs more than Installs has, or nil if there is none.
func (c *Cluster) Incomplete() error {
	for _, each := range c.Unreadable {
		if !c.isBystander(each.File) {
			return fmt.Errorf("%s: %w", each.What, each.Err)
		}
	}
	if !c.isGathered {
		if file, found := lists.Find(c.passedOver, mayBeDump); found {
			return fmt.Errorf("%s may be part of the dump, and only files named .yaml, .yml or .json are read; rename, unpack or remove it", file)
		}
	}
	for _, each := range c.Skipped {
		// A catalog that may not be read is told by its name.
		isCatalog := each.Kind == ClusterCatalogKind || each.Kind == CatalogSourceKind
		if !isCatalog || !apierrors.IsForbidden(each.Err) {
			return fmt.Errorf("list %ss: %w", each.Kind, each.Err)
		}
	}
	requests := c.requests()
	type identity struct{ kind, namespace, name string }
	uids := map[identity]string{}
	for _, r := range requests {
		key := identity{r.Kind, r.Namespace, r.Name}
		if r.malformed != nil {
			return fmt.Errorf("%s: %w", r.Object, r.malformed)
		} else if uid, isRepeated := uids[key]; isRepeated && uid != r.uid {
			return fmt.Errorf("%s is there twice, from two clusters or two times; give each dump its own --cluster", r.Object)
		}
		uids[key] = r.uid
	}
	if c.Client != nil {
		return nil
	}
	return c.whyNoDump(requests)
}

// isBystander reports whether a file is part of a must-gather, and outside the folders in which that keeps OLM's objects.
// A must-gather has the output of many tools, and some of it is not what its name says.
func (c *Cluster) isBystander(file string) bool {
	isOfOLM := strings.Contains(file, v1alpha1.GroupName) || strings.Contains(file, groupOfV1)
	return c.isGathered && !isOfOLM && isManifestName(file)
}

// mayBeDump is false only for text that does not begin as a dump does, such as a note. A link to a folder cannot be read as a file.
func mayBeDump(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 512))
	return err != nil || !isText(start) || bytes.Contains(start, []byte("apiVersion"))
}

// request is a Subscription or a ClusterExtension.
type request struct {
	Object
	uid       string
	malformed error
}

func (c *Cluster) requests() []request {
	return slices.Concat(
		lists.Map(c.Subscriptions, func(s *Subscription) request { return request{s.Object, s.Metadata.UID, s.Malformed} }),
		lists.Map(c.Extensions, func(e *Extension) request { return request{e.Object, e.Metadata.UID, e.Malformed} }))
}

// whyNoDump keeps files that lack what is needed from passing for a cluster that runs nothing. kubectl prints an empty List even when it fails.
func (c *Cluster) whyNoDump(requests []request) error {
	isOperator := func(csv *CSV) bool { return csv.Name != OLMsOwnCSV }
	hasOperators := slices.ContainsFunc(c.CSVs, isOperator)
	runsNothing := !hasOperators && (len(c.CSVs) > 0 || c.Has(SubscriptionKind) || c.Has(ExtensionKind))
	switch {
	case len(requests) == 0 && !runsNothing:
		return errors.New("the dump has no Subscription and no ClusterExtension; make it with " + dumpCommand)
	case len(requests) > 0 && !slices.ContainsFunc(requests, request.HasStatus):
		return errors.New("nothing in the files has a status, so they are no dump of a cluster; make one with " + dumpCommand)
	}
	return nil
}
