package compile

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/artifact"
	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// compileSingleBundles compiles the format with manifests/ and metadata/. Its graph is built later, from all the bundles of the package.
func (c *compiler) compileSingleBundles() {
	for _, meta := range c.metadata {
		if meta.annotations == nil {
			continue
		}
		folder := path.Join(path.Dir(path.Dir(meta.file)), "manifests")
		csvs := slices.DeleteFunc(slices.Clone(c.objects), func(o object) bool { return o.csv == nil || path.Dir(o.file) != folder })
		if len(csvs) != 1 {
			c.Add(finding.InvalidBundle, "%s must hold exactly one readable CSV, and holds %d", folder, len(csvs))
			continue
		}
		var declared []property.Property
		for _, other := range c.metadata {
			if path.Dir(other.file) == path.Dir(meta.file) {
				declared = append(declared, other.properties...)
			}
		}
		place := c.placement(meta, csvs[0])
		c.addBundle(place.Package, csvs[0], declared, place)
	}
}

func (c *compiler) placement(meta metadataFile, csv object) *artifact.Placement {
	var channels []string
	for name := range strings.SplitSeq(meta.annotations[bundleformat.Channels], ",") {
		if name = strings.TrimSpace(name); name != "" && c.countEntries(meta.file, 1) && !slices.Contains(channels, name) {
			c.checkName(meta.file, "the channel name", name)
			channels = append(channels, name)
		}
	}
	place := &artifact.Placement{
		Package:        meta.annotations[bundleformat.Package],
		DefaultChannel: strings.TrimSpace(meta.annotations[bundleformat.DefaultChannel]),
		Channels:       channels,
		Edges:          bundleformat.Edges{Replaces: csv.csv.replaces, Skips: csv.csv.skips},
	}
	c.checkName(meta.file, "the package name", place.Package)
	if text := meta.annotations[bundleformat.ChannelEdges]; text != "" {
		if err := json.Unmarshal([]byte(text), &place.ChannelEdges); err != nil {
			c.Add(finding.InvalidBundle, "%s: %s must be a JSON object with the replaces and skips of each channel", meta.file, bundleformat.ChannelEdges)
		}
	}
	if len(place.Channels) == 0 {
		c.Add(finding.InvalidBundle, "%s: %s names no channel", meta.file, bundleformat.Channels)
	}
	if _, err := semver.ParseTolerant(csv.csv.version); err != nil {
		c.Add(finding.InvalidVersion, "%s: spec.version %q is not a semantic version, so %s has no place in a channel", csv.file, csv.csv.version, csv.name)
	}
	if (graph.Entry{Replaces: place.Replaces, Skips: place.Skips}).Supersedes(csv.name) {
		c.Add(finding.Cycle, "%s: %s replaces or skips itself", csv.file, csv.name)
	}
	return place
}
