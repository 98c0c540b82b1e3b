package catalog

import (
	"sort"
	"time"

	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
)

// Reason is the kind of cause that keeps something out of a catalog. Users match on these words, in JSON and in metrics.
type Reason string

// The reasons for which an entry is taken out of a channel. internal/curate has more.
const (
	Pinned       Reason = "pin"
	OtherChannel Reason = "channels"
	// NotJoined is for a bundle that no setting keeps out, and that no edge which may be added joins to its channel.
	NotJoined Reason = "notJoined"
)

// The reasons for which a package or a bundle never gets as far as a channel.
const (
	Filtered     Reason = "filter"
	Clash        Reason = "clash"
	Rejected     Reason = "rejected"
	OtherFinding Reason = "finding"
	Removed      Reason = "removed"
	NotSynced    Reason = "notSynced"
	NotInSource  Reason = "notInSource"
)

// Absence is one reason for which a package or a bundle is not served. The code that drops something makes its absence.
type Absence struct {
	Reason  Reason `json:"reason"`
	Source  string `json:"source,omitempty"`
	Package string `json:"-"`
	// Catalog is set if an earlier stage keeps it out, and names that one.
	Catalog string `json:"catalog,omitempty"`
	// Bundle and Version are empty if the absence is not that of one known bundle.
	Bundle  string `json:"bundle,omitempty"`
	Version string `json:"version,omitempty"`
	// Channels are those that the bundle was taken out of for this reason.
	Channels []string `json:"channels,omitempty"`
	// ServedElsewhere is set if another channel has the bundle.
	ServedElsewhere bool `json:"servedElsewhere,omitempty"`
	// Rule is the setting's place in its catalog or source, such as rules[2].block or pins. Code is set instead if a finding is the cause.
	Rule    string       `json:"rule,omitempty"`
	Code    finding.Code `json:"code,omitempty"`
	Message string       `json:"message"`
	// Until is when the bundle comes of age.
	Until time.Time `json:"until,omitzero"`
}

// Of returns the absence as that of one bundle.
func (a Absence) Of(pkg string, bundle *Bundle) Absence {
	a.Package, a.Bundle, a.Version = pkg, bundle.Name, bundle.Version
	return a
}

// InStage returns the absence as a later catalog tells it, unless it comes from a still earlier stage.
func (a Absence) InStage(stage string) Absence {
	if a.Catalog != "" {
		return a
	}
	a.Catalog, a.Message = stage, "in catalog "+stage+", "+a.Message
	if a.Rule != "" {
		a.Rule += " of catalog " + stage
	}
	return a
}

// PinAbsence is that of a bundle which comes after the pin of its repository.
func PinAbsence(source, repository, pin string) Absence {
	return Absence{Reason: Pinned, Source: source, Rule: "pins", Message: redact.Line("source " + source + " pins " + repository + " at " + pin)}
}

// Absences are sorted by package.
type Absences []Absence

// Of returns the absences of one package. The caller must not change them.
func (all Absences) Of(pkg string) []Absence {
	start := sort.Search(len(all), func(i int) bool { return all[i].Package >= pkg })
	end := sort.Search(len(all), func(i int) bool { return all[i].Package > pkg })
	return all[start:end:end]
}

// Sort restores the order after an append. It keeps the order within each package.
func (all Absences) Sort() {
	sort.SliceStable(all, func(i, j int) bool { return all[i].Package < all[j].Package })
}
