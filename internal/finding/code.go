// Package finding names the kinds of finding, and collects findings while a package is checked.
package finding

// Code names a kind of finding. Users match on these words, so they never change. docs/reference/findings.md explains each.
type Code string

// Errors that reject a release.
const (
	BadArchive        Code = "bad-archive"
	LimitExceeded     Code = "limit-exceeded"
	NoPackageFile     Code = "no-package-file"
	MissingHead       Code = "missing-head"
	NoDefaultChannel  Code = "no-default-channel"
	Cycle             Code = "cycle"
	DuplicateCSV      Code = "duplicate-csv"
	DuplicatePackage  Code = "duplicate-package"
	DuplicateChannel  Code = "duplicate-channel"
	InvalidName       Code = "invalid-name"
	BundleTooLarge    Code = "bundle-too-large"
	InvalidBundle     Code = "invalid-bundle"
	InvalidVersion    Code = "invalid-version"
	InvalidPackage    Code = "invalid-package"
	InternalError     Code = "internal-error"
	InvalidDependency Code = "invalid-dependency"
	InvalidFBC        Code = "invalid-fbc"
)

// Errors about an image's signatures.
const (
	UnsignedImage      Code = "unsigned-image"
	UntrustedSignature Code = "untrusted-signature"
	SignatureUnchecked Code = "signature-unchecked"
)

// Errors about a source.
const (
	FetchFailed  Code = "fetch-failed"
	PinNotFound  Code = "pin-not-found"
	StoreDamaged Code = "store-damaged"
)

// Warnings about a release.
const (
	DanglingReplaces        Code = "dangling-replaces"
	UnreachableCSV          Code = "unreachable-csv"
	UnreadableFile          Code = "unreadable-file"
	MissingCRD              Code = "missing-crd"
	WrongDefaultChannel     Code = "wrong-default-channel"
	LargeBundle             Code = "large-bundle"
	NotInstallable          Code = "not-installable"
	DuplicateServiceAccount Code = "duplicate-service-account"
	InvalidProperties       Code = "invalid-properties"
	NotInFBC                Code = "not-in-fbc"
	CRDLoosened             Code = "crd-loosened"
	RemovedAPI              Code = "removed-api"
	NoChannel               Code = "no-channel"
	AmbiguousValue          Code = "ambiguous-value"
	DiffersFromOpm          Code = "differs-from-opm"
	UnknownField            Code = "unknown-field"
)

// Warnings about a package's graph.
const (
	InferredEdge   Code = "inferred-edge"
	NotJoined      Code = "not-joined"
	StuckVersion   Code = "stuck-version"
	Downgrade      Code = "downgrade"
	DeadEndChannel Code = "dead-end-channel"
)

// Warnings about a source.
const (
	PackageClash     Code = "package-clash"
	RemovalsHeld     Code = "removals-held"
	ListCapped       Code = "list-capped"
	ListedButMissing Code = "listed-but-missing"
	RefusedByOLMv1   Code = "refused-by-olmv1"
	TagNotMoved      Code = "tag-not-moved"
	TokenUnusual     Code = "token-unusual"
	PinUnmet         Code = "pin-unmet"
	EmptySource      Code = "empty-source"
	FilterUnmet      Code = "filter-unmet"
	LargeCatalog     Code = "large-catalog"
	CatalogImage     Code = "catalog-image"
	NotRewritten     Code = "not-rewritten"
)

// Warnings about a derived catalog.
const (
	RuleUnmet        Code = "rule-unmet"
	EmptiedPackage   Code = "emptied-package"
	UnclearLimit     Code = "unclear-limit"
	UnmetDependency  Code = "unmet-dependency"
	Retained         Code = "retained"
	AgesAssumed      Code = "ages-assumed"
	AwaitsSource     Code = "awaits-source"
	AwaitsMemory     Code = "awaits-memory"
	ApprovalUnmet    Code = "approval-unmet"
	ServedUnapproved Code = "served-unapproved"
	NotMirrored      Code = "not-mirrored"
	MirrorLost       Code = "mirror-lost"
	UncheckedImages  Code = "unchecked-images"
)

// IsError reports whether the code is an error's. Any other is a warning's, unless a source's `strict` makes it an error.
func (c Code) IsError() bool {
	switch c {
	case BadArchive, LimitExceeded, NoPackageFile, MissingHead, NoDefaultChannel, Cycle, DuplicateCSV, DuplicatePackage, DuplicateChannel,
		InvalidDependency, InvalidFBC, InvalidName, BundleTooLarge, InvalidBundle, InvalidVersion, InvalidPackage, InternalError,
		FetchFailed, PinNotFound, StoreDamaged, UnsignedImage, UntrustedSignature, SignatureUnchecked:
		return true
	}
	return false
}
