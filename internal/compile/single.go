package compile

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
)

// compileSingleBundles compiles the format with manifests/ and metadata/. Its graph is built later, from all the bundles of the package.
func (c *compiler) compileSingleBundles(files []archive.File) {
	described := map[string]metadataFile{}
	for _, meta := range c.metadata {
		if meta.annotations == nil {
			continue
		}
		folder := path.Join(path.Dir(path.Dir(meta.file)), "manifests")
		if first, repeated := described[folder]; repeated {
			if !maps.Equal(first.annotations, meta.annotations) {
				c.AddOn(meta.file, finding.AmbiguousValue, "is left out: %s already has the bundle's annotations", first.file)
			}
			continue
		}
		described[folder] = meta
		csvs := slices.DeleteFunc(slices.Clone(c.objects), func(o object) bool { return o.csv == nil || path.Dir(o.file) != folder })
		if len(csvs) == 0 {
			cause := c.likelyCause(func(f archive.File) bool { return path.Dir(f.Path) == folder && looksLikeCSV(f) })
			c.AddAbout(finding.Subject{Package: meta.annotations[bundleformat.Package], File: folder, CausedBy: cause.file}, finding.InvalidBundle,
				"%s must hold exactly one readable CSV, and holds 0%s", folder, cause.text)
			continue
		}
		// opm takes the first by file name.
		slices.SortStableFunc(csvs, func(a, b object) int { return strings.Compare(a.file, b.file) })
		for _, other := range csvs[1:] {
			c.AddAbout(other.subject(""), finding.AmbiguousValue, "%s: CSV %s is left out, since a bundle has one CSV and %s comes first",
				other.file, other.name, csvs[0].file)
		}
		from := origin{csv: csvs[0], metadataFolder: path.Dir(meta.file), place: c.placement(meta, csvs[0])}
		from.pkg, from.openShiftRange = from.place.Package, meta.annotations[openShiftVersions]
		exit := c.Enter(from.csv.subject(from.pkg))
		from.misread, from.untidy = c.checkManifestFiles(folder, files)
		imageMisread, unchecked := c.checkImage()
		from.misread, from.unchecked = from.misread || imageMisread || len(csvs) > 1, unchecked
		exit()
		c.addBundle(from)
	}
}

func (c *compiler) isSingle() bool { return len(c.packages) == 0 }

// checkManifestFiles reports the files of a manifests folder that do not hold exactly one object, which is all that opm reads of each.
func (c *compiler) checkManifestFiles(folder string, files []archive.File) (misread, untidy bool) {
	objectsIn := map[string]int{}
	for _, o := range c.objects {
		objectsIn[o.file]++
	}
	for _, file := range files {
		name, inside := strings.CutPrefix(file.Path, folder+"/")
		switch count := objectsIn[file.Path]; {
		case !inside:
		case strings.Contains(name, "/"):
			untidy = true
			if count > 0 {
				c.AddOn(file.Path, finding.UnreadableFile, "is left out: a bundle's manifests must be in %s itself", folder)
			}
		case count == 0:
			untidy = untidy || hasContent.Match(file.Data)
		case count > 1:
			misread = true
			c.AddOn(file.Path, finding.DiffersFromOpm, "holds %d manifests, which are all served, while opm reads only one of each file; split it", count)
		case strings.HasPrefix(name, "."):
			c.AddOn(file.Path, finding.DiffersFromOpm, "is served, while opm skips a file whose name starts with a dot")
		}
	}
	return misread, untidy
}

// hasContent matches YAML that is more than comments and separators.
var hasContent = regexp.MustCompile(`(?m)^\s*[^\s#-]`)

func (c *compiler) placement(meta metadataFile, csv object) *artifact.Placement {
	defer c.Enter(csv.subject(meta.annotations[bundleformat.Package]))()
	var channels []string
	for name := range strings.SplitSeq(meta.annotations[bundleformat.Channels], ",") {
		name = strings.TrimSpace(name)
		if name != "" && c.countEntries(meta.file, 1) && !slices.Contains(channels, name) {
			c.checkName(meta.file, "the channel name", name)
			channels = append(channels, name)
		}
	}
	place := &artifact.Placement{
		Package:        meta.annotations[bundleformat.Package],
		DefaultChannel: strings.TrimSpace(meta.annotations[bundleformat.DefaultChannel]),
		Channels:       channels,
		Edges:          csv.csv.edges,
	}
	c.checkName(meta.file, "the package name", place.Package)
	if text := meta.annotations[bundleformat.ChannelEdges]; text != "" {
		if err := json.Unmarshal([]byte(text), &place.ChannelEdges); err != nil {
			c.AddAt(meta.file, finding.InvalidBundle, "%s must be a JSON object with the replaces and skips of each channel", bundleformat.ChannelEdges)
		}
	}
	for _, channel := range slices.Sorted(maps.Keys(place.ChannelEdges)) {
		edges := place.ChannelEdges[channel]
		// An empty name leads nowhere, and opm refuses a whole catalog for it.
		edges.Skips = slices.DeleteFunc(edges.Skips, func(name string) bool { return name == "" })
		place.ChannelEdges[channel] = edges
		if len(channels) > 0 && !slices.Contains(channels, channel) {
			delete(place.ChannelEdges, channel)
			c.AddAt(meta.file, finding.AmbiguousValue, "%s has edges for channel %q, which are left out, since the bundle is not in it",
				bundleformat.ChannelEdges, channel)
		}
	}
	for _, channel := range place.Channels {
		c.countEdges(csv.file, csv.csv.entry(place.EdgesIn(channel)))
	}
	if len(place.Channels) == 0 {
		c.countEdges(csv.file, csv.csv.entry(place.Edges))
		c.AddAt(meta.file, finding.NoChannel, "%s names no channel, so %s joins the package's default channel, or `stable` if there is none",
			bundleformat.Channels, csv.name)
	}
	if _, err := semver.ParseTolerant(csv.csv.version); err != nil {
		c.AddAt(csv.file, finding.InvalidVersion, "spec.version %q is not a semantic version, so %s has no place in a channel", csv.csv.version, csv.name)
	}
	if (graph.Entry{Replaces: place.Replaces, Skips: place.Skips}).Supersedes(csv.name) {
		c.AddAt(csv.file, finding.Cycle, "%s replaces or skips itself", csv.name)
	}
	return place
}
