package curate

import (
	"slices"

	"catalogsync/catalog"
)

// This file has what the holds ask of slow work. A result lists its questions, something outside answers them,
// and the next curation is given the answers. Until then, the bundle waits.

// Subject is a bundle that a hold asks about. If its source names it by tag, it has the image that would be served, once that is known.
type Subject struct {
	Source, Package string
	*catalog.Bundle
}

// Comparison is the review of one upgrade.
type Comparison struct{ From, To Subject }

// Reviews is what is known at one moment about the bundles' manifests. It never changes, and can be compared with ==.
type Reviews interface {
	// Reading says what the image of a subject was found to be.
	Reading(Subject) Reading
	Verdict(Comparison) Verdict
	// Kept returns a placeholder for each of a package's bundles whose manifests are kept. Its content ID is its content digest.
	Kept(pkg string) []*catalog.Bundle
}

// Reading is what an image's name led to. It is the zero value until the registry has been asked.
type Reading struct {
	// Digest is the image's, and Bundle is the name of its CSV.
	Digest, Bundle string
	Failure        string
}

// Verdict is the outcome of a review. It is the zero value until one has been tried.
type Verdict struct {
	// Done is set if both bundles were read and compared, and Failure says why not.
	Done    bool
	Failure string
	// Risks has the codes of the risks, the gravest first. Losses has those that take away something which the earlier bundle had.
	Risks, Losses []string
}

// Copies is what is known at one moment about one catalog's mirror. It never changes, and can be compared with ==.
type Copies interface{ Of(Subject) Copy }

// Copy says whether all the images of a bundle are where a cluster will look for them. It is the zero value until they have been looked for.
type Copy struct {
	Ready bool
	// Image is the bundle's own image in the mirror. It is empty if the bundle is inline, or if the catalog only checks its `rewriteImages`.
	Image string
	// Why names an image that is lacking, and the cause. Refused is set if the registry does not have it or does not hand it out.
	Why     string
	Refused bool
}

// Requests is all that a catalog's holds ask, whether or not it has been answered. What no catalog asks any more may be forgotten.
type Requests struct {
	// Readings are for bundles that their sources name by tag.
	Readings    []Subject
	Comparisons []Comparison
	// Keep has the bundles that later ones are compared with, also after their source has dropped them.
	Keep []Subject
	// Copies has the bundles that are served or are going to be.
	Copies []Subject
}

// AskForReviewOf reports whether there is a reading or a comparison for a package.
func (r *Requests) AskForReviewOf(pkg string) bool {
	return slices.ContainsFunc(r.Readings, func(s Subject) bool { return s.Package == pkg }) ||
		slices.ContainsFunc(r.Comparisons, func(c Comparison) bool { return c.To.Package == pkg })
}

func (r *Requests) add(more Requests) {
	r.Readings, r.Comparisons = append(r.Readings, more.Readings...), append(r.Comparisons, more.Comparisons...)
	r.Keep, r.Copies = append(r.Keep, more.Keep...), append(r.Copies, more.Copies...)
}

// NothingKnown is the Reviews and the Copies of a process that has learnt nothing.
type NothingKnown struct{}

// Reading implements Reviews.
func (NothingKnown) Reading(Subject) Reading { return Reading{} }

// Verdict implements Reviews.
func (NothingKnown) Verdict(Comparison) Verdict { return Verdict{} }

// Kept implements Reviews.
func (NothingKnown) Kept(string) []*catalog.Bundle { return nil }

// Of implements Copies.
func (NothingKnown) Of(Subject) Copy { return Copy{} }
