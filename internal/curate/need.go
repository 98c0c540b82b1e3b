package curate

import (
	"bytes"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
)

// Need is a bundle's requirement of another bundle, for those who have only the graphs of a catalog.
type Need struct{ need }

// NeedOf reads one of a bundle's requirements. It returns false for one that is malformed, or that is about labels or has a CEL rule,
// since the graphs do not have the properties that those ask for.
func NeedOf(p property.Property) (Need, bool) {
	if p.Type == "olm.label.required" || bytes.Contains(bytes.ToLower(p.Value), []byte(`"cel"`)) {
		return Need{}, false
	}
	parsed, err := requirement{p.Type, string(p.Value)}.parse()
	return Need{parsed}, err == nil
}

func (n Need) String() string { return n.words }

// MetBy reports whether a bundle of a package meets the need.
func (n Need) MetBy(pkg string, bundle *catalog.Bundle) bool {
	return n.metBy(&candidate{pkg: pkg, bundle: bundle})
}
