package publish

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"catalogsync/catalog"
)

const catalogTag = "latest"

var notInTag = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// bundleTag is the version and any release, as far as a tag can spell them. A hash keeps those apart that it must cut short.
func bundleTag(bundle *catalog.Bundle) string {
	const longest = 128
	tag := bundle.Version
	if bundle.Release != "" && !strings.HasSuffix(tag, "+"+bundle.Release) {
		tag += "+" + bundle.Release
	}
	if tag = notInTag.ReplaceAllString(tag, "_"); len(tag) > longest {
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
