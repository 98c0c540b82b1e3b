package installs

import (
	"slices"

	"catalogsync/internal/lists"
)

// Live is what a daemon's own cluster has installed from our catalogs. The zero value is that of a daemon which does not watch.
type Live struct {
	Watched bool
	// Problem says why the installs are not known just now. Verdicts then has only those that need attention, as they were last seen.
	Problem string
	// Verdicts are sorted by catalog, package and namespace. One with no State is InDoubt. They must not be changed.
	Verdicts []Verdict
	// NamespacesHidden is set if each verdict's Namespace and Name have been left out.
	NamespacesHidden bool
}

// Of returns the installs of one package from one catalog.
func (l Live) Of(catalog, pkg string) []Verdict {
	return lists.Filter(l.Verdicts, func(v Verdict) bool { return v.Catalog == catalog && v.Package == pkg })
}

// NeedingAttention returns those that are blocked, removed or stranded.
func (l Live) NeedingAttention() []Verdict {
	return lists.Filter(l.Verdicts, func(v Verdict) bool { return v.State.NeedsAttention() })
}

// WithoutNamespaces returns a copy that tells what is installed, and not where.
func (l Live) WithoutNamespaces() Live {
	l.Verdicts, l.NamespacesHidden = slices.Clone(l.Verdicts), true
	for i := range l.Verdicts {
		l.Verdicts[i].Namespace, l.Verdicts[i].Name = "", ""
	}
	return l
}

// Word returns the state, or "unknown" for a verdict that has none.
func (v Verdict) Word() string {
	if v.State == "" {
		return "unknown"
	}
	return string(v.State)
}
