// Package mirror lists the images that a catalog needs, says where each belongs in a mirror, and writes that in the forms
// that other tools read. It copies nothing.
package mirror

import (
	"fmt"
	"slices"

	"catalogsync/internal/redact"
)

// Report is what a mirror of one catalog must hold.
type Report struct {
	Catalog string `json:"catalog"`
	// Digest is that of the catalog as it is served.
	Digest string `json:"digest"`
	// Images has each image once, in the order of their names.
	Images []Image `json:"images"`
	// InsecureRegistries are those of the images' hosts that the config reaches by plain HTTP.
	InsecureRegistries []string `json:"insecureRegistries,omitempty"`
	// InsecureMirrors is the same for their destinations.
	InsecureMirrors []string `json:"insecureMirrors,omitempty"`
	// CatalogImage is zero if the catalog is not published.
	CatalogImage CatalogImage `json:"catalogImage,omitzero"`
	Warnings     []Warning    `json:"warnings"`
	// Incomplete has the reasons why images may be missing.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Image is one image that the catalog needs.
type Image struct {
	// Source is the place to copy it from.
	Source Reference `json:"image"`
	// Destination is its place in the mirror. It is zero if nothing says where that is, and Source if it is there already.
	Destination Reference `json:"destination,omitzero"`
	Roles       []Role    `json:"roles"`
	Packages    []string  `json:"packages"`
	// WrittenAs has the catalog's spellings of it that differ from Source.
	WrittenAs []string `json:"writtenAs,omitempty"`
	// Bundles names those that need it, in no order and perhaps twice.
	Bundles []string `json:"-"`
}

// ForAdditionalImages stands for the bundle of an image that the config names.
const ForAdditionalImages = "`additionalImages`"

// Role is why a bundle needs an image.
type Role string

// The roles of an image. An init container counts as a container.
const (
	AsBundle    Role = "bundle"
	AsRelated   Role = "related"
	AsContainer Role = "container"
	// AsSetting is for an image in a container's variables or arguments, other than RELATED_IMAGE_*.
	AsSetting Role = "setting"
	// AsAdditional is for an image under `mirror.additionalImages`, which no bundle need name.
	AsAdditional Role = "additional"
)

func (i Image) isBundle() bool { return slices.Contains(i.Roles, AsBundle) }

func (i Image) isInMirror() bool { return i.Destination == i.Source }

// Warning is something that could keep a cluster from pulling an image, even after every image has been copied.
type Warning struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Code is the kind of a warning.
type Code string

// The kinds of warning, which docs/reference/reports.md explains.
const (
	ByTag            Code = "by-tag"
	ShortName        Code = "short-name"
	InvalidReference Code = "invalid-reference"
	NoOperatorImage  Code = "no-operator-image"
	PossibleImage    Code = "possible-image"
	OutOfDate        Code = "out-of-date"
	Withheld         Code = "withheld"
	OnlyPublished    Code = "only-published"
	NotRewritten     Code = "not-rewritten"
	OutsidePrefix    Code = "outside-prefix"
	Collision        Code = "collision"
	SkopeoLayout     Code = "skopeo-layout"
	ContainerdLayout Code = "containerd-layout"
)

// warningf makes the message one printable line, since the names in it come from sources.
func warningf(code Code, format string, args ...any) Warning {
	return Warning{code, redact.Line(fmt.Sprintf(format, args...))}
}

func (r *Report) warn(code Code, format string, args ...any) {
	r.Warnings = append(r.Warnings, warningf(code, format, args...))
}

func (r *Report) noteIncomplete(format string, args ...any) {
	r.Incomplete = append(r.Incomplete, redact.Line(fmt.Sprintf(format, args...)))
}

// toCopy returns the images that are not in the mirror already.
func (r *Report) toCopy() []Image {
	return slices.DeleteFunc(slices.Clone(r.Images), Image.isInMirror)
}

// withSorted adds an item to a sorted list, unless the list has it.
func withSorted[T ~string](list []T, item T) []T {
	if at, found := slices.BinarySearch(list, item); !found {
		return slices.Insert(list, at, item)
	}
	return list
}
