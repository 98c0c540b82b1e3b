package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// Marketplace's phases, with the messages that scripts wait for.
const (
	configuring      = "Configuring"
	succeeded        = "Succeeded"
	failed           = "Failed"
	scheduledMessage = "Scheduled for configuration"
	succeededMessage = "The object has been successfully reconciled"
)

var marketplaceFinalizers = []string{"finalizer.operatorsources.operators.coreos.com", "finalizer.catalogsourceconfigs.operators.coreos.com"}

type phase struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

type legacyStatus struct {
	CurrentPhase struct {
		Phase              phase       `json:"phase"`
		LastTransitionTime metav1.Time `json:"lastTransitionTime"`
		LastUpdateTime     metav1.Time `json:"lastUpdateTime"`
	} `json:"currentPhase"`
	// In a merge patch, nil deletes a field or an entry.
	Packages *string            `json:"packages"`
	Releases map[string]*string `json:"packageRepositioryVersions"`
}

type legacyPatch struct {
	Metadata struct {
		ResourceVersion string   `json:"resourceVersion"`
		Finalizers      []string `json:"finalizers,omitzero"`
	} `json:"metadata"`
	Status *legacyStatus `json:"status,omitempty"`
}

// reportLegacy brings each object's status up to date, and takes marketplace's finalizers off. We add none.
func (c *Controller) reportLegacy(ctx context.Context, p *pass) error {
	var failures []error
	for _, v := range c.legacyViews {
		for _, o := range v.all() {
			var patch legacyPatch
			patch.Metadata.ResourceVersion = o.GetResourceVersion()
			finalizers := o.GetFinalizers()
			if kept := slices.DeleteFunc(slices.Clone(finalizers), func(f string) bool { return slices.Contains(marketplaceFinalizers, f) }); len(kept) < len(finalizers) {
				patch.Metadata.Finalizers = kept
			}
			// A later pass writes the status, so that nothing in it can keep a finalizer on.
			if patch.Metadata.Finalizers == nil && o.GetDeletionTimestamp() == nil {
				patch.Status = c.nextStatus(p, v.of.kind, o)
			}
			if patch.Metadata.Finalizers == nil && patch.Status == nil {
				continue
			}
			// If the object has changed or gone, its watch brings another pass.
			if err := c.client.merge(ctx, c.client.own(v.of.kind, o.GetName()), encode(patch)); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

// nextStatus returns the patch for an object's status, or nil if that is right as it is.
func (c *Controller) nextStatus(p *pass, k kind, o *object) *legacyStatus {
	old, _ := decode[legacyStatus](o, "status")
	next := legacyStatus{CurrentPhase: old.CurrentPhase}
	var t *target
	if i := slices.IndexFunc(p.targets, func(t *target) bool { return t.legacy != nil && t.legacy.UID == o.GetUID() }); i >= 0 {
		t = p.targets[i]
	}
	switch parsed, err := parseLegacy(k, o); {
	case err != nil && t != nil:
		next.CurrentPhase.Phase = phase{failed, err.Error() + "; the last good spec stays in use"}
	case err != nil:
		next.CurrentPhase.Phase = phase{failed, err.Error()}
	case !c.legacy.has(parsed):
		return nil // It arrived during this pass.
	case t == nil:
		next.CurrentPhase.Phase = c.unservedPhase(p, parsed)
	case t.pending() && old.CurrentPhase.Phase.Name == succeeded:
		return nil // A restart is no news.
	default:
		next.CurrentPhase.Phase = t.phase()
	}
	now := &next.CurrentPhase
	now.Phase.Message = redact.Line(now.Phase.Message)

	releases := map[string]*string{}
	if t != nil {
		for _, member := range t.Packages() {
			releases[member.Repository] = new(cmp.Or(member.Release, "-1"))
		}
	}
	if len(releases) > 0 && k == operatorSourceKind {
		next.Packages = new(strings.Join(slices.Sorted(maps.Keys(releases)), ","))
	} else if len(releases) > 0 {
		next.Releases = releases
	}
	if slices.Equal(encode(next), encode(old)) {
		return nil
	}
	for repository := range old.Releases {
		if next.Releases != nil && next.Releases[repository] == nil {
			next.Releases[repository] = nil
		}
	}
	if now.LastUpdateTime = metav1.Now(); now.Phase.Name != old.CurrentPhase.Phase.Name {
		now.LastTransitionTime = now.LastUpdateTime
	}
	return &next
}

func (c *Controller) unservedPhase(p *pass, o legacyObject) phase {
	switch parent := c.legacy.parent(o); {
	case parent == "":
		return phase{failed, "The name is taken by the config file or by an older object; choose another"}
	case p.target(parent) == nil:
		return phase{failed, "Marketplace made this object for OperatorSource " + parent + ", which is not served; it can be deleted"}
	default:
		return phase{succeeded, "OperatorSource " + parent + " is served directly; this object can be deleted"}
	}
}

// phase keeps what may pass in Configuring, with the cause as the message, as marketplace did.
func (t *target) phase() phase {
	unknown := slices.DeleteFunc(slices.Clone(t.Config.Sources), func(name string) bool {
		return slices.ContainsFunc(t.sources, func(s status.Source) bool { return s.Name == name })
	})
	switch {
	case len(unknown) > 0:
		return phase{configuring, fmt.Sprintf("No source is named %q", unknown[0])}
	case t.failure != nil:
		return phase{configuring, t.failure.Error()}
	case t.pending():
		return phase{configuring, scheduledMessage}
	case t.legacy.Source != nil && t.sources[0].Phase == status.Failed:
		return phase{configuring, t.sources[0].Message}
	case t.legacy.Source != nil && t.sources[0].Message != "":
		return phase{succeeded, succeededMessage + "; " + t.sources[0].Message}
	case len(t.missing) > 0 && len(t.Packages()) == 0:
		return phase{configuring, "No package matches: " + strings.Join(t.missing, ", ")}
	case len(t.missing) > 0:
		return phase{succeeded, succeededMessage + "; no package matches: " + strings.Join(t.missing, ", ")}
	}
	return phase{succeeded, succeededMessage}
}
