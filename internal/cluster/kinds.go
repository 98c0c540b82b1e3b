package cluster

import (
	"errors"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// This file has the parts of OLM's objects that are read. Object.Decode gives any other.

// Metadata is the part of an object's metadata that Object lacks.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	UID         string            `json:"uid"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Condition is an item of any status.conditions.
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// Conditions are those of one object.
type Conditions []Condition

// Find returns the condition of a type, if it has that status.
func (all Conditions) Find(kind string, status metav1.ConditionStatus) (Condition, bool) {
	return lists.Find(all, func(c Condition) bool { return c.Type == kind && c.Status == status })
}

// Subscription is what asks OLM v0 for an operator.
type Subscription struct {
	Object   `json:"-"`
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Package         string            `json:"name"`
		Source          string            `json:"source"`
		SourceNamespace string            `json:"sourceNamespace"`
		Channel         string            `json:"channel"`
		StartingCSV     string            `json:"startingCSV"`
		Approval        v1alpha1.Approval `json:"installPlanApproval"`
	} `json:"spec"`
	Status struct {
		InstalledCSV string     `json:"installedCSV"`
		CurrentCSV   string     `json:"currentCSV"`
		Conditions   Conditions `json:"conditions"`
		InstallPlan  struct {
			Name string `json:"name"`
		} `json:"installPlanRef"`
	} `json:"status"`
	// Malformed is why the other fields cannot be trusted.
	Malformed error `json:"-"`
}

// SubscriptionOf decodes an object.
func SubscriptionOf(o Object) *Subscription {
	s := new(Subscription)
	err := o.Decode(s)
	if err == nil && (s.Spec.Package == "" || s.Spec.Source == "" || s.Spec.SourceNamespace == "") {
		err = errors.New("spec.name, spec.source and spec.sourceNamespace are all required")
	}
	s.Object, s.Malformed = o, err
	return s
}

// Extension is a ClusterExtension, which asks OLM v1 for an operator.
type Extension struct {
	Object   `json:"-"`
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Namespace      string `json:"namespace"`
		ServiceAccount struct {
			Name string `json:"name"`
		} `json:"serviceAccount"`
		Source struct {
			Type    string `json:"sourceType"`
			Catalog struct {
				Package  string                `json:"packageName"`
				Version  string                `json:"version"`
				Channels []string              `json:"channels"`
				Selector *metav1.LabelSelector `json:"selector"`
				Policy   string                `json:"upgradeConstraintPolicy"`
			} `json:"catalog"`
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions"`
		Install    struct {
			Bundle struct {
				Name    string `json:"name"`
				Version string `json:"version"`
				Release string `json:"release"`
			} `json:"bundle"`
		} `json:"install"`
	} `json:"status"`
	// Malformed is why the other fields cannot be trusted.
	Malformed error `json:"-"`
}

// ExtensionOf decodes an object.
func ExtensionOf(o Object) *Extension {
	e := new(Extension)
	err := o.Decode(e)
	if err == nil && e.Spec.Source.Catalog.Package == "" {
		err = errors.New("spec.source.catalog.packageName is required")
	}
	e.Object, e.Malformed = o, err
	return e
}

// CSV is a ClusterServiceVersion.
type CSV struct {
	Object
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct{ Version, Release, Replaces string }
	Status   struct {
		Phase           v1alpha1.ClusterServiceVersionPhase
		Reason, Message string
	}
}

// CSVOf picks the fields one by one, which is quicker than Decode for the most numerous kind.
// A CSV that is malformed only lacks some here, since finding its faults is the job of `lint`.
func CSVOf(o Object) *CSV {
	c := &CSV{Object: o}
	text := func(keys ...string) string { return manifest.Field[string](o.Manifest, keys...) }
	c.Metadata.Labels, c.Metadata.Annotations = o.texts("metadata", "labels"), o.texts("metadata", "annotations")
	c.Spec.Version, c.Spec.Release, c.Spec.Replaces = text("spec", "version"), text("spec", "release"), text("spec", "replaces")
	c.Status.Phase = v1alpha1.ClusterServiceVersionPhase(text("status", "phase"))
	c.Status.Reason, c.Status.Message = text("status", "reason"), text("status", "message")
	return c
}

// texts returns the entries of a mapping whose values are text.
func (o Object) texts(keys ...string) map[string]string {
	texts := map[string]string{}
	for key, value := range manifest.Field[manifest.Object](o.Manifest, keys...) {
		if text, isText := value.(string); isText {
			texts[key] = text
		}
	}
	return texts
}

// NotCopied is the label selector that leaves out the CSVs for which IsCopy holds.
const NotCopied = "!" + v1alpha1.CopiedLabelKey

// IsCopy reports whether OLM has only put it into a namespace that its operator watches.
func (c *CSV) IsCopy() bool {
	return c.Metadata.Labels[v1alpha1.CopiedLabelKey] != "" || c.Status.Reason == string(v1alpha1.CSVReasonCopied)
}

// IsLeaving reports whether a newer CSV is taking its place.
func (c *CSV) IsLeaving() bool {
	return slices.Contains([]v1alpha1.ClusterServiceVersionPhase{v1alpha1.CSVPhaseReplacing, v1alpha1.CSVPhaseDeleting}, c.Status.Phase)
}

// OLMsOwnCSV is the one that OLM installs for itself, with no Subscription.
const OLMsOwnCSV = "packageserver"

// Plan is an InstallPlan.
type Plan struct {
	Object `json:"-"`
	Spec   struct {
		CSVs     []string `json:"clusterServiceVersionNames"`
		Approved bool     `json:"approved"`
	} `json:"spec"`
	Status struct {
		Phase      v1alpha1.InstallPlanPhase `json:"phase"`
		Conditions Conditions                `json:"conditions"`
		Message    string                    `json:"message"`
		Bundles    []struct {
			CSV   string `json:"identifier"`
			Image string `json:"path"`
		} `json:"bundleLookups"`
	} `json:"status"`
}

// CatalogSource is a catalog of OLM v0.
type CatalogSource struct {
	Object `json:"-"`
	Spec   struct {
		Image string `json:"image"`
	} `json:"spec"`
	Status struct {
		Connection struct {
			Address string `json:"address"`
			State   string `json:"lastObservedState"`
		} `json:"connectionState"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"status"`
}

// ClusterCatalog is a catalog of OLM v1.
type ClusterCatalog struct { //nolint:revive // This is the name of the kind.
	Object   `json:"-"`
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Priority     int    `json:"priority"`
		Availability string `json:"availabilityMode"`
		Source       struct {
			Image struct {
				Ref string `json:"ref"`
			} `json:"image"`
		} `json:"source"`
	} `json:"spec"`
}

// ClusterCatalogOf decodes an object. One that is malformed only lacks some fields here.
func ClusterCatalogOf(o Object) *ClusterCatalog { //nolint:revive // This is the name of the kind.
	c := new(ClusterCatalog)
	_ = o.Decode(c)
	c.Object = o
	return c
}
