package curate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/catalog"
)

// cluster has the versions of the clusters that a catalog is for. Either may be empty.
type cluster struct{ kubernetes, openShift string }

// refuses returns why the cluster cannot run a bundle. unclear names each of the bundle's limits that cannot be read, and so has no effect.
func (c cluster) refuses(bundle *catalog.Bundle) (why cause, unclear []string) {
	needs := bundle.Needs()
	check := func(reason catalog.Reason, ours, key, value string, allows func(ours semver.Version, value string) (bool, error)) {
		if ours == "" || value == "" || why.reason != "" {
			return
		}
		version, _ := coreVersion(ours) // The config has been checked.
		if allowed, err := allows(version, value); err != nil {
			unclear = append(unclear, fmt.Sprintf("%s %q", key, value))
		} else if !allowed {
			why = cause{reason: reason, rule: string(reason), text: fmt.Sprintf("its %s is %s, and the catalog's %s is %s", key, value, reason, ours)}
		}
	}
	check(KubernetesVersion, c.kubernetes, "minKubeVersion", needs.MinKubeVersion, func(ours semver.Version, value string) (bool, error) {
		lowest, err := coreVersion(value)
		return ours.GTE(lowest), err
	})
	check(OpenShiftVersion, c.openShift, "olm.maxOpenShiftVersion", needs.MaxOpenShiftVersion, func(ours semver.Version, value string) (bool, error) {
		highest, err := coreVersion(value)
		return minorOf(ours).LTE(minorOf(highest)), err
	})
	check(OpenShiftVersion, c.openShift, "com.redhat.openshift.versions", needs.OpenShiftVersions, inOpenShiftRange)
	return why, unclear
}

// coreVersion drops what follows the patch number, since a vendor's 1.34.2-gke.1 is no prerelease of 1.34.2.
func coreVersion(text string) (semver.Version, error) {
	if i := strings.IndexAny(text, "-+"); i >= 0 {
		text = text[:i]
	}
	return semver.ParseTolerant(text)
}

func minorOf(v semver.Version) semver.Version { return semver.Version{Major: v.Major, Minor: v.Minor} }

// The forms are v4.12 for that and all later, =v4.12 for that alone, and v4.12-v4.15. An old one, v4.5,v4.6, means v4.5.
var openShiftRange = regexp.MustCompile(`^(=|>=)?v?(\d+\.\d+)(?:\.\d+)?(?:-v?(\d+\.\d+)(?:\.\d+)?|(?:,v?\d+\.\d+)*)$`)

func inOpenShiftRange(ours semver.Version, text string) (bool, error) {
	parts := openShiftRange.FindStringSubmatch(strings.Join(strings.Fields(text), ""))
	if parts == nil {
		return false, fmt.Errorf("%q is no range of OpenShift versions", text)
	}
	operator, first, last := parts[1], parts[2], parts[3]
	if operator == "=" && last == "" {
		last = first
	}
	lowest, err := semver.ParseTolerant(first)
	if err != nil || last == "" {
		return minorOf(ours).GTE(lowest), err
	}
	highest, err := semver.ParseTolerant(last)
	return minorOf(ours).GTE(lowest) && minorOf(ours).LTE(highest), err
}
