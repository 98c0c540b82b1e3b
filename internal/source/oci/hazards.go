package oci

import (
	"archive/tar"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/source/image"
)

// maxHazards bounds the list, since one is enough to keep OLM from the image.
const maxHazards = 10

// survey finds what in an image could make OLM unpack other files than those that are passed on. It takes the layers from the top down.
type survey struct {
	hazards []string
	// highestEntry and lowestLink have the layers in which a name is any entry, and a symbolic link. Hidden ones count too.
	highestEntry, lowestLink map[string]int
}

func (s *survey) add(layer int, entry image.Entry, shown bool) {
	s.highestEntry[entry.Name] = max(s.highestEntry[entry.Name], layer)
	if entry.Kind == tar.TypeSymlink {
		s.lowestLink[entry.Name] = layer
	}
	switch {
	case !shown || entry.Kind == tar.TypeDir:
	case path.Base(entry.Name) == path.Base(bundleformat.AnnotationsFile) && entry.Name != bundleformat.AnnotationsFile:
		s.note("OLM searches the whole image for annotations, and may follow %q to other manifests", entry.Name)
	case entry.Kind == tar.TypeSymlink && breaksWhenCopied(entry):
		s.note("OLM copies the link %q, and not what it leads to", entry.Name)
	}
}

// breaksWhenCopied is true of a link that leads elsewhere once the manifests and the annotations are copied out of the image.
func breaksWhenCopied(link image.Entry) bool {
	if path.Dir(link.Name) == "manifests" {
		return strings.Contains(strings.TrimPrefix(link.Link, "./"), "/")
	}
	return link.Name == "manifests" || link.Name == "metadata" || link.Name == bundleformat.AnnotationsFile
}

func (s *survey) note(format string, args ...any) {
	if len(s.hazards) < maxHazards {
		s.hazards = append(s.hazards, fmt.Sprintf(format, args...))
	}
}

// finish returns the content of bundleformat.HazardsFile.
func (s *survey) finish() string {
	for _, name := range slices.Sorted(maps.Keys(s.highestEntry)) {
		if link, found := s.linkAbove(name); found {
			s.note("a node may write %q through the link %q, into another folder", name, link)
		}
	}
	slices.Sort(s.hazards)
	return strings.Join(s.hazards, "\n")
}

// linkAbove returns a folder of a path that is a link by the time that the entry is unpacked.
func (s *survey) linkAbove(name string) (link string, found bool) {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if layer, isLink := s.lowestLink[name[:i]]; isLink && layer <= s.highestEntry[name] {
			return name[:i], true
		}
	}
	return "", false
}
