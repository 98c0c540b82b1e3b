package copies

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redirect"
)

// Known has the answers at one moment, by catalog. It never changes.
type Known map[string]*Catalog

// Catalog has the answers for one catalog, by package.
type Catalog struct {
	// Places is that of the config under which they hold.
	Places   string
	Packages map[string]Bundles
}

// Places sums up the settings that say where a catalog's images belong.
func Places(cfg config.Catalog) string {
	return fmt.Sprintf("%q %d %q", imageref.TrimPrefix(cfg.Mirror.To), cfg.Mirror.MaxPathDepth, cfg.RewriteImages)
}

// Bundles is by Key.
type Bundles map[string]Bundle

// Key tells a bundle from all others of its package, and from itself at another digest.
func Key(bundle *catalog.Bundle) string { return bundle.ContentSum() + " " + bundle.Image }

// Bundle is what one bundle needs, and whether that is in the mirror.
type Bundle struct {
	Name string `json:"name"`
	// Own is its image as the catalog is handed it. Images has every image that it needs, by its name at the source.
	Own    string   `json:"own,omitempty"`
	Images []string `json:"images,omitempty"`
	// Invalid has the texts that stand where an image's name belongs, and do not parse.
	Invalid []string `json:"invalid,omitempty"`
	// MustRead is set if only the bundle's image says what the operator runs. Read is the digest at which that was read.
	MustRead bool   `json:"mustRead,omitempty"`
	Read     string `json:"read,omitempty"`

	// These are the fields of curate.Copy.
	Ready   bool   `json:"ready,omitempty"`
	Copy    string `json:"copy,omitempty"`
	Why     string `json:"why,omitempty"`
	Refused bool   `json:"refused,omitempty"`
}

func (b Bundle) answer() curate.Copy {
	return curate.Copy{Ready: b.Ready, Image: b.Copy, Why: b.Why, Refused: b.Refused}
}

func (b Bundle) equal(other Bundle) bool {
	return b.answer() == other.answer() && b.Own == other.Own && b.Read == other.Read && slices.Equal(b.Images, other.Images)
}

// Bundle returns what is known of a bundle, under whatever config it was learnt.
func (k Known) Bundle(in, pkg string, bundle *catalog.Bundle) (Bundle, bool) {
	if k[in] == nil {
		return Bundle{}, false
	}
	known, has := k[in].Packages[pkg][Key(bundle)]
	return known, has
}

// Copies is build.Facts.Copies. Answers that were given for other places do not count.
func (k Known) Copies(cfg *config.Config, name string) curate.Copies {
	v := view{config: cfg, settings: cfg.Catalog(name), answers: k[name]}
	if v.answers != nil && v.answers.Places != Places(*v.settings) {
		v.answers = nil
	}
	v.isFirstToMove = !slices.ContainsFunc(cfg.Stages(name), func(stage *config.Catalog) bool {
		return stage != v.settings && (stage.Mirror.To != "" || len(stage.RewriteImages) > 0)
	})
	return v
}

type view struct {
	config   *config.Config
	settings *config.Catalog
	// answers may be nil.
	answers *Catalog
	// isFirstToMove is set if the catalog is handed each image under its source's name.
	isFirstToMove bool
}

// Of implements curate.Copies. A bundle that cannot be checked does not wait for the service to say so.
func (v view) Of(subject curate.Subject) curate.Copy {
	if v.answers != nil {
		if known, has := v.answers.Packages[subject.Package][Key(subject.Bundle)]; has && (known.Ready || v.settings.Mirror.To != "") {
			return known.answer()
		}
	}
	if v.settings.Mirror.To != "" {
		return curate.Copy{}
	}
	if subject.Image == "" || (v.isFirstToMove && Checked(v.config, *v.settings, subject.Image) == "") {
		return curate.Copy{Ready: true}
	}
	if v.answers == nil {
		return curate.Copy{}
	}
	return v.answers.Packages[subject.Package][Key(subject.Bundle)].answer()
}

// Checked returns where a catalog with no `mirror` looks for a bundle's image, or "" if it does not look.
func Checked(cfg *config.Config, settings config.Catalog, image string) string {
	moved, _ := redirect.Rewrite(image, settings.RewriteImages)
	repository := imageref.Repository(moved)
	if image == "" || !redirect.Covers(settings.RewriteImages, repository) || cfg.Registries.For(repository) == nil {
		return ""
	}
	return moved
}

// ImagesOf returns the images that any catalog has read from a bundle's image.
func (k Known) ImagesOf(pkg string, of *catalog.Bundle) (images []string) {
	for _, in := range k {
		for key, known := range in.Packages[pkg] {
			if known.Read != "" && strings.HasPrefix(key, of.ContentSum()+" ") {
				images = append(images, slices.DeleteFunc(slices.Clone(known.Images), func(name string) bool { return name == known.Own })...)
			}
		}
	}
	return images
}
