// Package redirect is the last step of making a catalog. It says which image OLM is sent to for each bundle:
// first `serveImages` gives inline bundles the images that they were published as, and then `rewriteImages` moves images to a mirror.
package redirect

import (
	"cmp"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/imageref"
)

// Input is all that a Result is a function of.
type Input struct {
	Curated *catalog.Snapshot
	// Own has the images that the catalog itself serves.
	Own      Packages
	Rewrites []config.Rewrite
	// Earlier has, by package, its source and the earlier stages that it has passed through, in that order.
	Earlier map[string][]Stage
	// Previous, which may be nil, lends the packages that have not changed.
	Previous *Result
}

// Stage is what one catalog does to the images of one package.
type Stage struct {
	Published Bundles
	Rewrites  []config.Rewrite
}

func (s Stage) equal(other Stage) bool {
	return maps.Equal(s.Published, other.Published) && slices.Equal(s.Rewrites, other.Rewrites)
}

// Result is a catalog at both steps.
type Result struct {
	BeforeRewrite, Served *catalog.Snapshot

	curated  *catalog.Snapshot
	rewrites []config.Rewrite
	// packages has only those that either step applies to, so that a plain catalog holds no memory here.
	packages map[*catalog.Package]steps
}

// steps is one package at both steps, with the images that it was made from.
type steps struct {
	stages                []Stage
	beforeRewrite, served *catalog.Package
	// notMoved has the repositories of the bundle images that are under no `from` and no `to`.
	notMoved []string
}

// Apply returns Previous itself if nothing has changed.
func Apply(in Input) *Result {
	result := &Result{curated: in.Curated, rewrites: in.Rewrites, packages: map[*catalog.Package]steps{}}
	var earlier map[*catalog.Package]steps
	same := in.Previous != nil && slices.Equal(in.Previous.rewrites, in.Rewrites)
	if same {
		earlier, same = in.Previous.packages, in.Previous.curated == in.Curated
	}
	for _, member := range in.Curated.Packages() {
		own, before := in.Own[member.Name], in.Earlier[member.Name]
		s, known := earlier[member.Package]
		if len(own)+len(before)+len(in.Rewrites) == 0 {
			same = same && !known
			continue
		}
		stages := append(slices.Clip(before), Stage{Published: own})
		if !known || !slices.EqualFunc(s.stages, stages, Stage.equal) {
			published := Through(member.Package, stages)
			s = steps{stages, published, Through(published, []Stage{{Rewrites: in.Rewrites}}), notMoved(published, in.Rewrites)}
			same = false
		}
		result.packages[member.Package] = s
	}
	if same {
		return in.Previous
	}
	result.BeforeRewrite = result.snapshot(func(s steps) *catalog.Package { return s.beforeRewrite })
	result.Served = result.snapshot(func(s steps) *catalog.Package { return s.served })
	return result
}

func (r *Result) snapshot(step func(steps) *catalog.Package) *catalog.Snapshot {
	members, changed := slices.Clone(r.curated.Packages()), false
	for i, member := range members {
		if s, found := r.packages[member.Package]; found && step(s) != member.Package {
			members[i].Package, changed = step(s), true
		}
	}
	if !changed {
		return r.curated
	}
	return catalog.NewSnapshot(members).WithExtras(r.curated.Extras())
}

// MayServe reports whether `serveImages` covers a package. One whose name no repository can have stays inline.
func MayServe(publish config.Publish, pkg string) bool {
	return publish.ServeImages && imageref.IsPrefix(imageref.BundlesPrefix(publish.Repository, publish.FlatBundles)+pkg)
}

// Through returns a package as it is served after some stages. An inline bundle gets the image of the last stage that has
// published it, and each stage moves the image that it is handed.
func Through(pkg *catalog.Package, stages []Stage) *catalog.Package {
	images := map[string]string{}
	for _, bundle := range pkg.Bundles {
		image := bundle.Image
		for _, stage := range stages {
			if bundle.Image == "" {
				image = cmp.Or(stage.Published[bundle.Digest()].Reference, image)
			}
			image, _ = Rewrite(image, stage.Rewrites)
		}
		images[bundle.Name] = image
	}
	return pkg.WithImages(images)
}

// Rewrite returns an image's new name, and the position of the entry that gave it: the one with the longest `from` that matches.
// If none matches, it returns the image and -1.
func Rewrite(image string, rewrites []config.Rewrite) (moved string, by int) {
	moved, by = image, -1
	for i, rewrite := range rewrites {
		if by >= 0 && len(rewrite.From) <= len(rewrites[by].From) {
			continue
		}
		if name, matches := imageref.Move(image, rewrite.From, rewrite.To); matches {
			moved, by = name, i
		}
	}
	return moved, by
}

// Covers reports whether an entry moves a repository to a mirror, or says that it is in one already.
func Covers(rewrites []config.Rewrite, repository string) bool {
	return slices.ContainsFunc(rewrites, func(r config.Rewrite) bool {
		return imageref.IsUnder(repository, r.From) || imageref.IsUnder(repository, r.To)
	})
}

// CountInline counts the bundles that have no image, and so are served with their manifests.
func CountInline(snapshot *catalog.Snapshot) int {
	count := 0
	for _, member := range snapshot.Packages() {
		for _, bundle := range member.Bundles {
			if bundle.Image == "" {
				count++
			}
		}
	}
	return count
}
