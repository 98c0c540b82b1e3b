package finding

// Codes lists every code.
func Codes() []Code {
	return []Code{
		BadArchive, LimitExceeded, NoPackageFile, MissingHead, NoDefaultChannel, Cycle, DuplicateCSV, DuplicatePackage, DuplicateChannel,
		InvalidName, BundleTooLarge, InvalidBundle, InvalidVersion, InvalidPackage, InternalError, InvalidDependency, InvalidFBC,
		UnsignedImage, UntrustedSignature, SignatureUnchecked, FetchFailed, PinNotFound, StoreDamaged, DanglingReplaces, UnreachableCSV,
		UnreadableFile, MissingCRD, WrongDefaultChannel, LargeBundle, NotInstallable, DuplicateServiceAccount, InvalidProperties, NotInFBC,
		CRDLoosened, RemovedAPI, NoChannel, AmbiguousValue, DiffersFromOpm, UnknownField, InferredEdge, NotJoined, StuckVersion, Downgrade,
		DeadEndChannel, PackageClash, RemovalsHeld, ListCapped, ListedButMissing, RefusedByOLMv1, TagNotMoved, TokenUnusual, PinUnmet,
		EmptySource, FilterUnmet, LargeCatalog, CatalogImage, NotRewritten, RuleUnmet, EmptiedPackage, UnclearLimit, UnmetDependency,
		Retained, AgesAssumed, AwaitsSource, AwaitsMemory, ApprovalUnmet, ServedUnapproved, NotMirrored, MirrorLost, UncheckedImages,
	}
}
