package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/guard"
	"catalogsync/internal/ociclient"
)

var notInTag = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// bundleTag is the version and any release, as far as a tag can spell them. A hash keeps those apart that it must cut short.
func bundleTag(bundle *catalog.Bundle) string {
	const longest = 128
	tag := bundle.Version
	if bundle.Release != "" && !strings.HasSuffix(tag, "+"+bundle.Release) {
		tag += "+" + bundle.Release
	}
	tag = notInTag.ReplaceAllString(tag, "_")
	if len(tag) > longest {
		return fmt.Sprintf("%.100s-%.8x", tag, sha256.Sum256([]byte(tag)))
	}
	return tag
}

// keptBundleTag holds a bundle image whose version's tag has moved on. It has the form of an attachment's tag,
// so that an oci source on the bundle repositories passes it over.
func keptBundleTag(digest string) string { return strings.Replace(digest, ":", "-", 1) + ".kept" }

// revisionTag is a catalog image's own tag, which never moves.
func revisionTag(digest string) string {
	_, sum, _ := strings.Cut(digest, ":")
	return fmt.Sprintf("rev-%.12s", sum)
}

// moveTags points the catalog's tags to an image that has those files, and was judged against before.
// A tag that points elsewhere is judged on its own, and held says which such tags stay where they are.
func (p *publisher) moveTags(ctx context.Context, before published, image ociclient.Image, files guard.Files, evidence guard.Evidence) (held, err error) {
	var moving []string
	for _, tag := range p.target.Tags.Names() {
		if tag == before.tag && !before.assumed {
			continue
		}
		found, err := p.readTag(ctx, tag)
		if err != nil {
			return nil, fmt.Errorf("read the published catalog: %w", err)
		}
		if found.digest != "" && found.digest != before.digest && before.assumed {
			return nil, errors.New("the published catalog could not be read at first, so it is judged at the next try")
		}
		var why error
		if found.digest != before.digest {
			decision := guard.Judge(found.output(), files, evidence)
			why = decision.Err(func(pkg string) (name, fate string) { return "package " + pkg, "would lose something" })
		}
		if why != nil {
			held = errors.Join(held, fmt.Errorf("tag %s is not moved: %w", tag, why))
		} else if tag != before.tag {
			moving = append(moving, tag)
		}
	}
	// The next push is judged against this tag, so it moves only when the others have.
	if before.tag != "" {
		moving = append(moving, before.tag)
	}
	for _, tag := range moving {
		err := p.client.Move(ctx, p.repository, tag, image, revisionTag)
		if ociclient.IsImmutable(err) {
			held = errors.Join(held, fmt.Errorf("tag %s is not moved, since it is immutable; exempt it in the registry, and then trigger a poll", tag))
		} else if err != nil {
			return held, fmt.Errorf("move tag %s: %w", tag, err)
		}
	}
	return held, nil
}
