package ingest

import (
	"slices"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/lists"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// applicable picks, from the earlier results for a digest, those that hold for an offer.
func (b *Batch) applicable(earlier []store.Release, offered offer, ref source.Ref) []store.Release {
	if ref.Image == "" {
		return b.withoutOthersRefusals(earlier, offered)
	}
	return b.withoutPartialImages(earlier, offered)
}

// withoutOthersRefusals keeps a refused download to the release that it was for. Its message names that release, and nothing has
// shown that the content was the digest's, so another release with that digest may be sound.
func (b *Batch) withoutOthersRefusals(earlier []store.Release, offered offer) []store.Release {
	if len(earlier) == 0 {
		return nil
	}
	own := lists.Filter(b.records[offered.item.Key].Releases(), func(release store.Release) bool {
		return release.Name == offered.name && release.Digest == earlier[0].Digest && wasRefused(release)
	})
	return append(own, slices.DeleteFunc(slices.Clone(earlier), wasRefused)...)
}

func wasRefused(release store.Release) bool { return release.Original == store.Original{} }

// withoutPartialImages has an image downloaded again if an earlier release of catalogsync stored only some of what OLM reads from it.
// While the source is not at hand, such a result serves unless there is a better one.
func (b *Batch) withoutPartialImages(earlier []store.Release, offered offer) []store.Release {
	treesDiffer := slices.ContainsFunc(earlier, func(release store.Release) bool { return release.Tree != earlier[0].Tree })
	if offered.stored != nil && !treesDiffer {
		return earlier
	}
	whole := slices.DeleteFunc(slices.Clone(earlier), b.isPartialImage)
	if offered.stored != nil && !slices.ContainsFunc(whole, func(release store.Release) bool { return release.Artifact != "" }) {
		return earlier
	}
	return whole
}

// isPartialImage is false of a damaged tree, which is found and reported when it is used.
func (b *Batch) isPartialImage(release store.Release) bool {
	if release.Tree == "" {
		return false
	}
	files, err := b.Store.Tree(release.Tree)
	return err == nil && !slices.ContainsFunc(files, func(file store.TreeFile) bool { return file.Path == bundleformat.HazardsFile })
}
