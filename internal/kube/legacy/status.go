package legacy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

var marketplaceFinalizers = []string{"finalizer.operatorsources.operators.coreos.com", "finalizer.catalogsourceconfigs.operators.coreos.com"}

type objectStatus struct {
	CurrentPhase struct {
		Phase              phase       `json:"phase"`
		LastTransitionTime metav1.Time `json:"lastTransitionTime"`
		LastUpdateTime     metav1.Time `json:"lastUpdateTime"`
	} `json:"currentPhase"`
	// In a merge patch, nil deletes a field or an entry.
	Packages *string `json:"packages"`
	// The misspelling is marketplace's.
	Releases map[string]*string `json:"packageRepositioryVersions"`
}

type objectPatch struct {
	Metadata struct {
		ResourceVersion string   `json:"resourceVersion"`
		Finalizers      []string `json:"finalizers,omitzero"`
	} `json:"metadata"`
	Status *objectStatus `json:"status,omitempty"`
}

// WriteStatus brings each object's status up to date, and removes marketplace's finalizers. We add none of our own.
// It must follow Announce, because the status reports a failure to announce.
func (c *Controller) WriteStatus(ctx context.Context, catalogs announce.Catalogs) error {
	var failures []error
	for _, cache := range c.caches {
		for _, o := range cache.All() {
			var patch objectPatch
			patch.Metadata.ResourceVersion = o.GetResourceVersion()
			kept := slices.DeleteFunc(o.GetFinalizers(), func(f string) bool { return slices.Contains(marketplaceFinalizers, f) })
			if len(kept) < len(o.GetFinalizers()) {
				patch.Metadata.Finalizers = kept
			}
			// Finalizers are removed in a patch of their own, so that a refused status cannot keep them on. The next round writes the status.
			if patch.Metadata.Finalizers == nil && o.GetDeletionTimestamp() == nil {
				patch.Status = c.nextStatus(catalogs, cache.Kind(), o)
			}
			if patch.Metadata.Finalizers == nil && patch.Status == nil {
				continue
			}
			_, err := c.client.Merge(ctx, c.client.Local(cache.Kind(), o.GetName()), kube.Encode(patch))
			// If the object has changed or gone, its watch starts another round.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

// nextStatus returns the patch for an object's status, or nil if the status is already right.
func (c *Controller) nextStatus(catalogs announce.Catalogs, k kube.Kind, o *kube.Object) *objectStatus {
	old, _ := kube.Decode[objectStatus](o, "status")
	next := objectStatus{CurrentPhase: old.CurrentPhase}
	served := lists.First(catalogs, func(catalog *announce.Catalog) bool { return catalog.Owner != nil && catalog.Owner.UID == o.GetUID() })
	spec, err := parse(k, o)
	switch {
	case err != nil && served != nil:
		next.CurrentPhase.Phase = phase{failed, err.Error() + "; the last good spec stays in use"}
	case err != nil:
		next.CurrentPhase.Phase = phase{failed, err.Error()}
	case !c.specs.contains(spec):
		return nil // The object changed during this round, and the next round will see it.
	case served == nil:
		next.CurrentPhase.Phase = c.specs.unservedPhase(spec, catalogs)
	case served.InFirstPoll() && old.CurrentPhase.Phase.Name == succeeded:
		return nil // A restart of the daemon must not send the object back to Configuring.
	default:
		next.CurrentPhase.Phase = servedPhase(served)
	}
	current := &next.CurrentPhase
	current.Phase.Message = redact.Line(current.Phase.Message)

	releases := map[string]*string{}
	if served != nil {
		for _, member := range served.Packages() {
			releases[member.Repository] = new(cmp.Or(member.Release, "-1"))
		}
	}
	if len(releases) > 0 && k == kube.OperatorSource {
		next.Packages = new(strings.Join(slices.Sorted(maps.Keys(releases)), ","))
	} else if len(releases) > 0 {
		next.Releases = releases
	}
	if slices.Equal(kube.Encode(next), kube.Encode(old)) {
		return nil
	}
	for repository := range old.Releases {
		if next.Releases != nil && next.Releases[repository] == nil {
			next.Releases[repository] = nil
		}
	}
	current.LastUpdateTime = metav1.Now()
	if current.Phase.Name != old.CurrentPhase.Phase.Name {
		current.LastTransitionTime = current.LastUpdateTime
	}
	return &next
}
