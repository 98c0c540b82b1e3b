// Package imageref reads the names of images, and moves them from one registry to another.
package imageref

import (
	"strings"

	"github.com/distribution/reference"
)

// HasHost reports whether text names an image and its registry. A name with no host would go to Docker Hub, which is seldom what was meant.
func HasHost(text string) bool {
	_, err := reference.ParseDockerRef(text)
	host, _, hasPath := strings.Cut(text, "/")
	return err == nil && hasPath && (strings.ContainsAny(host, ".:") || host == "localhost")
}

// TrimPrefix drops the slash that a prefix may end in.
func TrimPrefix(prefix string) string { return strings.TrimSuffix(prefix, "/") }

// IsPrefix reports whether text is a registry's host, followed by any whole path segments.
func IsPrefix(text string) bool {
	return !strings.Contains(text, "@") && HasHost(TrimPrefix(text)+"/image")
}

// Repository returns an image's name with its host, and with no tag or digest. What does not parse comes back as it is.
func Repository(image string) string {
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		return named.Name()
	}
	return image
}

// IsUnder reports whether a prefix is a repository's name, or the start of it by whole segments.
func IsUnder(repository, prefix string) bool {
	return strings.HasPrefix(repository+"/", TrimPrefix(prefix)+"/")
}

// Move returns an image's name with one prefix in place of another, or false if the image is not under that prefix.
// A short name counts as Docker Hub's, as it does for a container runtime.
func Move(image, from, to string) (string, bool) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil || !IsUnder(named.Name(), from) {
		return "", false
	}
	from, to = TrimPrefix(from), TrimPrefix(to)
	rest := strings.TrimPrefix(named.String(), from)
	if !strings.Contains(to, "/") && !strings.HasPrefix(rest, "/") {
		// A host alone names no repository, so the image keeps the last segment of its own.
		rest = from[strings.LastIndex(from, "/"):] + rest
	}
	return to + rest, true
}
