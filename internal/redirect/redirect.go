// Package redirect is the last step of making a catalog. It says which image OLM is sent to for each bundle: first `serveImages`
// gives inline bundles the images that they were published as, and then `mirror` or `rewriteImages` moves images to a mirror.
package redirect

import (
	"cmp"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/memory"
)

// Input is all that a Result is a function of.
type Input struct {
	Curated *catalog.Snapshot
	// Stages has, by package, those that it has passed through. The last is the catalog's own. It lacks a package whose images stay as they are.
	Stages map[string][]Stage
	// HasMirror is set if the catalog copies every image, also those that `rewriteImages` does not match.
	HasMirror bool
	// Previous, which may be nil, lends the packages that have not changed.
	Previous *Result
}

// Stage is what one catalog does to the images of one package.
type Stage struct {
	// Digests take the place of tags, and Copies are images in a mirror. Both are by the bundle's content ID.
	Digests, Copies map[string]string
	Published       Bundles
	// Rewrites apply to the bundles that have no copy.
	Rewrites []config.Rewrite
	// HasMirror keeps them from the images of `serveImages` too, which are not copied.
	HasMirror bool `json:"-"`
}

// IsZero reports whether the stage leaves every image as it is.
func (s Stage) IsZero() bool {
	return len(s.Digests)+len(s.Copies)+len(s.Published)+len(s.Rewrites) == 0
}

func (s Stage) equal(other Stage) bool {
	return maps.Equal(s.Digests, other.Digests) && maps.Equal(s.Copies, other.Copies) &&
		maps.Equal(s.Published, other.Published) && slices.Equal(s.Rewrites, other.Rewrites) && s.HasMirror == other.HasMirror
}

// DigestsIn returns the Digests of a stage from a catalog's memory.
func DigestsIn(images map[string]memory.Image) map[string]string {
	return collect(images, func(image memory.Image) (string, bool) { return image.Digest, image.Digest != "" })
}

// CopiesIn returns the Copies of the stage of that name from a catalog's memory.
func CopiesIn(images map[string]memory.Image, stage string) map[string]string {
	return collect(images, func(image memory.Image) (string, bool) { return image.Copy, image.CopiedBy == stage })
}

func collect(images map[string]memory.Image, pick func(memory.Image) (string, bool)) (picked map[string]string) {
	for content, image := range images {
		if value, has := pick(image); has {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[content] = value
		}
	}
	return picked
}

// Result is a catalog before its own `mirror` and `rewriteImages`, and after them.
type Result struct {
	BeforeRewrite, Served *catalog.Snapshot

	curated   *catalog.Snapshot
	hasMirror bool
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
	result := &Result{curated: in.Curated, hasMirror: in.HasMirror, packages: map[*catalog.Package]steps{}}
	previous := cmp.Or(in.Previous, new(Result))
	same := previous.curated == in.Curated && previous.hasMirror == in.HasMirror
	for _, member := range in.Curated.Packages() {
		stages := in.Stages[member.Name]
		s, known := previous.packages[member.Package]
		if len(stages) == 0 {
			same = same && !known
			continue
		}
		if !known || !slices.EqualFunc(s.stages, stages, Stage.equal) {
			s, same = stepsOf(member.Package, stages), false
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

func stepsOf(pkg *catalog.Package, stages []Stage) steps {
	earlier, own := slices.Clip(stages[:len(stages)-1]), stages[len(stages)-1]
	published := Through(pkg, append(earlier, Stage{Published: own.Published}))
	moving := Stage{Copies: own.Copies, Rewrites: own.Rewrites, HasMirror: own.HasMirror}
	return steps{stages, published, Through(published, []Stage{moving}), notMoved(published, own.Rewrites)}
}

func (r *Result) snapshot(step func(steps) *catalog.Package) *catalog.Snapshot {
	if len(r.packages) == 0 {
		return r.curated
	}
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
			if digest := stage.Digests[bundle.ContentID()]; digest != "" {
				image = imageref.Repository(image) + "@" + digest
			}
			if !stage.HasMirror || bundle.WrittenImage() != "" {
				image, _ = Rewrite(image, stage.Rewrites)
			}
			image = cmp.Or(stage.Copies[bundle.ContentID()], image)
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
