package curate

import "catalogsync/catalog"

// The reasons of a derived catalog's filters and holds. Each is named after its setting.
const (
	Blocked           catalog.Reason = "block"
	OutOfRange        catalog.Reason = "versions"
	KubernetesVersion catalog.Reason = "kubernetesVersion"
	OpenShiftVersion  catalog.Reason = "openshiftVersion"
	Unapproved        catalog.Reason = "approval"
	NotMirrored       catalog.Reason = "mirror"
	TooYoung          catalog.Reason = "minAge"
	NotLatest         catalog.Reason = "latest"
)

// Reasons lists those for which an entry is taken out of a channel. Where several hold, a bundle is given the first of them.
func Reasons() []catalog.Reason {
	return []catalog.Reason{
		catalog.Pinned, Blocked, catalog.OtherChannel, OutOfRange, KubernetesVersion, OpenShiftVersion,
		Unapproved, TooYoung, NotMirrored, NotLatest, catalog.NotJoined,
	}
}

// WaitReasons lists those for which something waits.
func WaitReasons() []catalog.Reason {
	return []catalog.Reason{Unapproved, TooYoung, NotMirrored, catalog.NotSynced}
}
