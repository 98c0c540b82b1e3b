package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
)

// This file follows OLM's openshift controller, which refuses the upgrade to a minor release while a CSV's olm.maxOpenShiftVersion is below it.

var openShiftVersion = pattern(`^v?([45]\.(?:0|[1-9]\d?))(\.\d+([-+].*)?)?$`)

// ParseOpenShift returns the minor release of a version of OpenShift.
func ParseOpenShift(text string) (*semver.Version, error) {
	parts := openShiftVersion().FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%q is no version of OpenShift, such as 4.19", text)
	}
	return new(semver.MustParse(parts[1] + ".0")), nil
}

func release(v semver.Version) string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// OpenShift 4.23 and 5.0 are one release. minorsOf4 is what it takes to count 5.x on from 4.x.
const minorsOf4 = 23

func asFive(v semver.Version) semver.Version {
	if v.Major == 4 && v.Minor == minorsOf4 {
		return semver.Version{Major: 5}
	}
	return v
}

// ordinal counts releases from 4.0.
func ordinal(v semver.Version) uint64 { return (v.Major-4)*minorsOf4 + v.Minor }

func fromOrdinal(n uint64) semver.Version {
	if n < minorsOf4 {
		return semver.Version{Major: 4, Minor: n}
	}
	return semver.Version{Major: 5, Minor: n - minorsOf4}
}

// runsOn holds a bundle's minKubeVersion against a release of OpenShift. Each has had the next Kubernetes since 4.3, which had 1.16.
func runsOn(bundle *catalog.Bundle, platform semver.Version) bool {
	const kubernetesOf4 = 13
	lowest, err := semver.ParseTolerant(bundle.Needs().MinKubeVersion)
	return err != nil || lowest.Major < 1 || lowest.Minor <= kubernetesOf4+ordinal(platform)
}

var firstRelease = pattern(`\d+\.\d+`)

// isForLater reports whether a bundle's com.redhat.openshift.versions starts after a release. OLM would install it there, but its author has not meant that.
func isForLater(bundle *catalog.Bundle, platform semver.Version) bool {
	first, err := ParseOpenShift(firstRelease().FindString(bundle.Needs().OpenShiftVersions))
	return err == nil && ordinal(*first) > ordinal(platform)
}

// ceiling is an olm.maxOpenShiftVersion. The zero value allows every release, and one that is invalid allows none.
type ceiling struct {
	highest *semver.Version
	invalid error
}

func parseCeiling(value string) ceiling {
	version, err := semver.ParseTolerant(value)
	if err != nil || !version.EQ(semver.Version{Major: version.Major, Minor: version.Minor}) {
		return ceiling{invalid: fmt.Errorf("%q is not MAJOR.MINOR", value)}
	}
	return ceiling{highest: &version}
}

func ceilingOf(bundle *catalog.Bundle) ceiling {
	if value := bundle.Needs().MaxOpenShiftVersion; value != "" {
		return parseCeiling(value)
	}
	return ceiling{}
}

func ceilingAmong(properties []property.Property) ceiling {
	found := lists.Filter(properties, func(p property.Property) bool { return p.Type == bundleformat.MaxOpenShiftVersion })
	switch len(found) {
	case 0:
		return ceiling{}
	case 1:
		return parseCeiling(strings.Trim(string(found[0].Value), `"`))
	}
	return ceiling{invalid: errors.New("it is given more than once")}
}

func (c ceiling) allows(target semver.Version) bool {
	// OLM reaches that release from 4.22, and so compares with its first name.
	if ordinal(target) == minorsOf4 {
		target = semver.Version{Major: 4, Minor: minorsOf4}
	}
	return c.invalid == nil && (c.highest == nil || asFive(*c.highest).GTE(target))
}

func (c ceiling) String() string {
	if c.invalid != nil {
		return fmt.Sprintf("an invalid %s: %v", bundleformat.MaxOpenShiftVersion, c.invalid)
	}
	return bundleformat.MaxOpenShiftVersion + " " + release(*c.highest)
}

// ceiling believes the properties that OLM has written on the CSV. What OLM installs always has them, unless a dump has dropped them.
func (op *operator) ceiling() (c ceiling, isKnown bool) {
	var annotations map[string]string
	if op.csv != nil {
		annotations = op.csv.Metadata.Annotations
	}
	var noted struct{ Properties []property.Property }
	if text, found := annotations["operatorframework.io/properties"]; found || op.Kind == cluster.CSVKind {
		if found && json.Unmarshal([]byte(text), &noted) != nil {
			return ceiling{invalid: errors.New("the CSV's properties are not JSON")}, true
		}
		return ceilingAmong(noted.Properties), true
	}
	if json.Unmarshal([]byte(annotations["olm.properties"]), &noted.Properties) == nil && ceilingAmong(noted.Properties) != (ceiling{}) {
		return ceilingAmong(noted.Properties), true
	}
	switch {
	case !op.isInstalled() && op.coming != nil:
		return ceilingOf(op.coming), true
	case op.pkg != nil && op.pkg.Bundle(op.Bundle) != nil:
		return ceilingOf(op.pkg.Bundle(op.Bundle)), true
	}
	return ceiling{}, false
}

func (x *examination) examineOpenShift(operators []*operator) {
	for _, namespace := range slices.Sorted(maps.Keys(x.csvsIn)) {
		operators = append(operators, x.unsubscribed(namespace)...)
	}
	var crossings []crossing
	for _, op := range operators {
		if op.served != nil && !op.isInstalled() && op.coming == nil {
			continue // It cannot be resolved, and so blocks nothing.
		}
		c, isKnown := op.ceiling()
		at := position{Install: op.Install, in: op.served, ceiling: c}
		if !op.isInstalled() && op.coming != nil {
			at.Bundle, at.Version = op.coming.Name, op.coming.Version
		}
		if isKnown {
			x.examineCeiling(op, at)
		} else if x.OpenShift != nil {
			x.report.skip("whether %s blocks OpenShift %s, since neither a CSV nor our catalogs have its version's properties", op.object, release(*x.OpenShift))
		}
		if x.OpenShift != nil {
			x.examineNext(op, at)
			crossings = append(crossings, crossing{op, at, isKnown})
		}
	}
	if len(crossings) > 0 {
		x.order(crossings)
	}
}

// examineCeiling holds an operator against the release that is asked about, else that of its catalog, else that of its cluster.
func (x *examination) examineCeiling(op *operator, at position) {
	var ofCatalog *semver.Version
	if op.served != nil {
		ofCatalog, _ = ParseOpenShift(op.served.OpenShiftVersion)
	}
	target := lists.First([]*semver.Version{x.OpenShift, ofCatalog, x.platform}, func(v *semver.Version) bool { return v != nil && !at.ceiling.allows(*v) })
	if target == nil {
		return
	}
	problem := fmt.Sprintf("%s has %s", at.Bundle, at.ceiling)
	switch target {
	case x.OpenShift:
	case ofCatalog:
		problem += fmt.Sprintf(", and catalog %s is for OpenShift %s", op.served.Name, release(*target))
	default:
		problem += ", and the cluster runs OpenShift " + release(*target)
	}
	consequence := "OpenShift refuses every upgrade to another minor release while that version is installed."
	if highest := at.ceiling.highest; highest != nil {
		consequence = fmt.Sprintf("OpenShift refuses to upgrade past %s while that version is installed.", release(*highest))
	}
	fix := fmt.Sprintf("No version that it can upgrade to allows OpenShift %s. Wait for one, or uninstall the operator.", release(*target))
	to, found := x.search(at, nil, func(p position) bool { return p.ceiling.allows(*target) })
	switch {
	case found:
		fix = fmt.Sprintf("%s, the first version on that path that allows OpenShift %s.", describeMove("it", at, to), release(*target))
	case op.Kind == cluster.CSVKind:
		fix = "It has no Subscription, so replace the CSV with a later version, or delete it."
	case op.served == nil:
		fix = fmt.Sprintf("Look in its own catalog, %s, for a version that allows OpenShift %s.", cmp.Or(op.Source, "which is not ours"), release(*target))
	}
	x.report.add(op.risk("blocks-openshift", problem+".", consequence, fix))
}
