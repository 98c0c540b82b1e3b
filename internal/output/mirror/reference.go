package mirror

import (
	"errors"

	"github.com/distribution/reference"

	"catalogsync/internal/imageref"
)

// Reference names an image in full: with its registry, and with either a tag or a digest.
// Only parsing makes one, so none holds anything that a file could take for syntax.
type Reference struct {
	host, path, tag, digest string
}

// ParseReference reads a name as a container runtime does. A short name is Docker Hub's, a name with no tag means `latest`,
// and a tag beside a digest is ignored. skopeo refuses a name that has both.
func ParseReference(text string) (Reference, error) {
	named, err := reference.ParseDockerRef(text)
	if err != nil {
		return Reference{}, err
	}
	// This parser takes the placeholder in IMAGE/name for a host, where those of skopeo and oc refuse the name.
	if !imageref.HasHost(named.Name()) {
		return Reference{}, errors.New("it starts with neither a registry's host nor a lowercase name")
	}
	parsed := Reference{host: reference.Domain(named), path: reference.Path(named)}
	switch version := named.(type) {
	case reference.Digested:
		parsed.digest = version.Digest().String()
	case reference.Tagged:
		parsed.tag = version.Tag()
	}
	return parsed, nil
}

// Repository is the name with its host, and with no tag or digest.
func (r Reference) Repository() string { return r.host + "/" + r.path }

// Tag is empty if the image is named by digest.
func (r Reference) Tag() string { return r.tag }

// Digest is empty if the image is named by tag.
func (r Reference) Digest() string { return r.digest }

// At returns the image of that digest in the same repository.
func (r Reference) At(digest string) Reference {
	return Reference{host: r.host, path: r.path, digest: digest}
}

func (r Reference) byTag() bool { return r.tag != "" }

// IsZero reports whether r names no image.
func (r Reference) IsZero() bool { return r == Reference{} }

func (r Reference) String() string {
	if r.byTag() {
		return r.Repository() + ":" + r.tag
	}
	return r.Repository() + "@" + r.digest
}

// MarshalText implements encoding.TextMarshaler.
func (r Reference) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Reference) UnmarshalText(text []byte) (err error) {
	*r, err = ParseReference(string(text))
	return err
}
