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

// Move returns an image's name with one prefix in place of another, or false if the image is not under that prefix.
// A short name counts as Docker Hub's, as it does for a container runtime.
func Move(image, from, to string) (string, bool) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", false
	}
	from, to = TrimPrefix(from), TrimPrefix(to)
	if name := named.Name(); name != from && !strings.HasPrefix(name, from+"/") {
		return "", false
	}
	rest := strings.TrimPrefix(named.String(), from)
	if !strings.Contains(to, "/") && !strings.HasPrefix(rest, "/") {
		// A host alone names no repository, so the image keeps the last segment of its own.
		rest = from[strings.LastIndex(from, "/"):] + rest
	}
	return to + rest, true
}
