package compile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
)

// compilePackageFiles compiles the layouts with a package file, by marketplace's rules.
func (c *compiler) compilePackageFiles() {
	csvs := c.distinctCSVs()
	reached := map[string]bool{}
	seen := map[string]packageFile{}
	for _, file := range c.packages {
		if first, repeated := seen[file.PackageName]; repeated {
			if first.DefaultChannel != file.DefaultChannel || !slices.Equal(first.Channels, file.Channels) {
				c.AddAbout(finding.Subject{File: first.file}, finding.DuplicatePackage, "%s and %s describe package %q differently; keep one",
					first.file, file.file, file.PackageName)
			}
			continue
		}
		seen[file.PackageName] = file
		pkg := c.channels(file, csvs)
		if c.Failed() {
			return
		}
		c.addPackage(pkg, csvs, reached)
	}
	for _, name := range slices.Sorted(maps.Keys(csvs)) {
		if !reached[name] {
			c.AddAbout(csvs[name].subject(""), finding.UnreachableCSV, "%s: no channel reaches %s, so it is not served", csvs[name].file, name)
		}
	}
}

func (c *compiler) distinctCSVs() map[string]object {
	csvs := map[string]object{}
	sameSum := func(a, b object) bool { return a.Sum == b.Sum }
	for _, o := range c.objects {
		if o.csv == nil {
			continue
		}
		first, repeated := csvs[o.name]
		if !repeated {
			csvs[o.name] = o
		} else if !slices.EqualFunc(c.bundleObjects(first), c.bundleObjects(o), sameSum) {
			c.AddAbout(o.subject(""), finding.DuplicateCSV, "%s and %s both hold CSV %s, with different content", first.file, o.file, o.name)
		}
	}
	return csvs
}

// bundleObjects returns a CSV and all else in its folder, in an order that owes nothing to file names.
func (c *compiler) bundleObjects(csv object) []object {
	const objectOverhead = 256
	if c.bundleBytes > c.options.Limits.UnpackedSize {
		c.Add(finding.LimitExceeded, "the size of all its bundles %v", limit.Exceeded("unpackedSize", c.options.Limits.UnpackedSize))
		return []object{csv}
	}
	for _, o := range c.folders[path.Dir(csv.file)] {
		c.bundleBytes += limit.Bytes(len(o.Data) + objectOverhead)
	}
	others := slices.SortedFunc(slices.Values(c.folders[path.Dir(csv.file)]), func(a, b object) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), slices.Compare(a.Sum[:], b.Sum[:]))
	})
	return append([]object{csv}, others...)
}

// channels returns the package that a package file describes, without its bundles.
func (c *compiler) channels(file packageFile, csvs map[string]object) artifact.Package {
	defer c.Enter(finding.Subject{Package: file.PackageName})()
	heads := map[string]string{}
	pkg := artifact.Package{Name: file.PackageName, DefaultChannel: file.DefaultChannel}
	c.checkName(file.file, "packageName", pkg.Name)
	for _, channel := range file.Channels {
		c.checkName(file.file, "the channel name", channel.Name)
		if _, present := csvs[channel.CurrentCSV]; !present {
			cause := c.likelyCause(cluesToCSV(channel.CurrentCSV)...)
			c.AddAbout(finding.Subject{Bundle: channel.CurrentCSV, File: file.file, CausedBy: cause.file}, finding.MissingHead,
				"%s: channel %q has currentCSV %q, but no readable file holds a CSV of that name%s", file.file, channel.Name, channel.CurrentCSV, cause.text)
		} else if earlierHead, repeated := heads[channel.Name]; !repeated {
			entries := c.channelEntries(channel.CurrentCSV, csvs)
			if !c.countEntries(file.file, len(entries)) || !c.countChannel(entries, csvs) {
				break
			}
			heads[channel.Name] = channel.CurrentCSV
			pkg.Channels = append(pkg.Channels, artifact.Channel{Name: channel.Name, Entries: entries})
		} else if earlierHead != channel.CurrentCSV {
			c.AddAt(file.file, finding.DuplicateChannel, "channel %q is listed twice, with different heads", channel.Name)
		}
	}
	slices.SortFunc(pkg.Channels, func(a, b artifact.Channel) int { return strings.Compare(a.Name, b.Name) })

	switch {
	case c.Failed():
	case len(pkg.Channels) == 0:
		c.AddOn(file.file, finding.NoDefaultChannel, "lists no channels")
	case heads[pkg.DefaultChannel] != "":
	case len(pkg.Channels) > 1:
		c.AddAt(file.file, finding.NoDefaultChannel, "defaultChannel is %q; set it to one of the channels", pkg.DefaultChannel)
	default:
		if pkg.DefaultChannel != "" {
			c.AddAt(file.file, finding.WrongDefaultChannel, "defaultChannel %q does not exist, so the only channel is the default", pkg.DefaultChannel)
		}
		pkg.DefaultChannel = pkg.Channels[0].Name
	}
	return pkg
}

// channelEntries builds the channel that a package file describes by its head, as marketplace did: the head's
// replaces chain, and then the bundles that the chain skips, which get no edges of their own.
func (c *compiler) channelEntries(head string, csvs map[string]object) []artifact.Entry {
	var chain, skipped []artifact.Entry
	included := map[string]bool{}
	for o := csvs[head]; o.csv != nil && !included[o.name]; o = csvs[o.csv.edges.Replaces] {
		included[o.name] = true
		chain = append(chain, artifact.Entry{Name: o.name, Edges: o.csv.edges})
	}
	for _, newer := range chain {
		for _, name := range newer.Skips {
			if csvs[name].csv != nil && !included[name] {
				included[name] = true
				skipped = append(skipped, artifact.Entry{Name: name})
			}
		}
	}
	if oldest := chain[len(chain)-1]; oldest.Replaces != "" && csvs[oldest.Replaces].csv == nil {
		about := csvs[oldest.Name].subject("").With(oldest.Replaces)
		c.AddAbout(about, finding.DanglingReplaces, "%s: %s replaces %s, which the package does not hold; the upgrade chain ends there",
			about.File, oldest.Name, oldest.Replaces)
	}
	entries := slices.Concat(chain, skipped)
	if cycle := graphOf(entries).Cycle(); cycle != nil {
		about := csvs[cycle[0]].subject("").With(cycle[1:]...)
		c.AddAbout(about, finding.Cycle, "%s: the upgrade graph has a cycle: %s", about.File, cycle)
	}
	return entries
}

// countChannel reports whether there is room in the upgrade graph for all of a channel's entries.
func (c *compiler) countChannel(entries []artifact.Entry, csvs map[string]object) bool {
	for _, entry := range entries {
		o := csvs[entry.Name]
		if !c.countEdges(o.file, o.csv.entry(entry.Edges)) {
			return false
		}
	}
	return true
}

// addPackage adds a package to the draft with the bundles in its channels, and marks their CSVs as reached.
func (c *compiler) addPackage(pkg artifact.Package, csvs map[string]object, reached map[string]bool) {
	names := map[string]bool{}
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			names[entry.Name], reached[entry.Name] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		pkg.Bundles = append(pkg.Bundles, len(c.draft.Bundles))
		c.addBundle(origin{pkg: pkg.Name, csv: csvs[name], metadataFolder: metadataFolderOf(csvs[name])})
	}
	c.draft.Packages = append(c.draft.Packages, pkg)
}
