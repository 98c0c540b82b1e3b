package catalog

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/limit"
)

// packageManifests compiles the layouts with a package file, by marketplace's rules.
func (c *compiler) packageManifests() {
	csvs := c.distinctCSVs()
	reached := map[string]bool{}
	seen := map[string]packageFile{}
	for _, file := range c.packages {
		if first, repeated := seen[file.PackageName]; repeated {
			if first.DefaultChannel != file.DefaultChannel || !slices.Equal(first.Channels, file.Channels) {
				c.fail("duplicate-package", "%s and %s describe package %q differently; keep one", first.file, file.file, file.PackageName)
			}
			continue
		}
		seen[file.PackageName] = file
		pkg := c.graph(file, csvs)
		if c.failed() {
			return
		}
		c.addPackage(pkg, csvs, reached)
	}
	for _, name := range slices.Sorted(maps.Keys(csvs)) {
		if !reached[name] {
			c.warn("unreachable-csv", "%s: no channel reaches %s, so it is not served", csvs[name].file, name)
		}
	}
}

func (c *compiler) distinctCSVs() map[string]object {
	csvs := map[string]object{}
	sameSum := func(a, b object) bool { return a.sum == b.sum }
	for _, o := range c.objects {
		if o.csv == nil {
			continue
		}
		first, repeated := csvs[o.name]
		if !repeated {
			csvs[o.name] = o
		} else if !slices.EqualFunc(c.bundleObjects(first), c.bundleObjects(o), sameSum) {
			c.fail("duplicate-csv", "%s and %s both hold CSV %s, with different content", first.file, o.file, o.name)
		}
	}
	return csvs
}

// bundleObjects returns a CSV and all else in its folder, in an order that owes nothing to file names.
func (c *compiler) bundleObjects(csv object) []object {
	const objectOverhead = 256
	if c.bundleBytes > c.options.Limits.UnpackedSize {
		c.fail("limit-exceeded", "the size of all its bundles %v", limit.Exceeded("unpackedSize", c.options.Limits.UnpackedSize))
		return []object{csv}
	}
	for _, o := range c.folders[path.Dir(csv.file)] {
		c.bundleBytes += limit.Bytes(len(o.json) + objectOverhead)
	}
	others := slices.SortedFunc(slices.Values(c.folders[path.Dir(csv.file)]), func(a, b object) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), slices.Compare(a.sum[:], b.sum[:]))
	})
	return append([]object{csv}, others...)
}

func (c *compiler) graph(file packageFile, csvs map[string]object) *Package {
	pkg := &Package{Name: file.PackageName, DefaultChannel: file.DefaultChannel}
	c.checkName(file.file, "packageName", pkg.Name)
	for _, channel := range file.Channels {
		c.checkName(file.file, "the channel name", channel.Name)
		if _, present := csvs[channel.CurrentCSV]; !present {
			c.fail("missing-head", "%s: channel %q has currentCSV %q, but no readable file holds a CSV of that name%s", file.file, channel.Name, channel.CurrentCSV, c.likelyCause())
		} else if earlier := pkg.Channel(channel.Name); earlier == nil {
			entries := c.chain(channel.CurrentCSV, csvs)
			if !c.countEntries(file.file, len(entries)) {
				break
			}
			pkg.Channels = append(pkg.Channels, Channel{channel.Name, entries})
		} else if earlier.Head().Name != channel.CurrentCSV {
			c.fail("duplicate-channel", "%s: channel %q is listed twice, with different heads", file.file, channel.Name)
		}
	}
	slices.SortFunc(pkg.Channels, func(a, b Channel) int { return strings.Compare(a.Name, b.Name) })

	switch {
	case c.failed():
	case len(pkg.Channels) == 0:
		c.fail("no-default-channel", "%s lists no channels", file.file)
	case pkg.Channel(pkg.DefaultChannel) != nil:
	case len(pkg.Channels) > 1:
		c.fail("no-default-channel", "%s: defaultChannel is %q; set it to one of the channels", file.file, pkg.DefaultChannel)
	default:
		if pkg.DefaultChannel != "" {
			c.warn("wrong-default-channel", "%s: defaultChannel %q does not exist, so the only channel is the default", file.file, pkg.DefaultChannel)
		}
		pkg.DefaultChannel = pkg.Channels[0].Name
	}
	return pkg
}

// chain returns the head's replaces chain, then the CSVs that it skips, which get no edges of their own.
func (c *compiler) chain(head string, csvs map[string]object) []Entry {
	var entries []Entry
	included := map[string]bool{}
	for name := head; name != "" && !included[name]; name = csvs[name].csv.replaces {
		o, present := csvs[name]
		if !present {
			last := entries[len(entries)-1].Name
			c.warn("dangling-replaces", "%s: %s replaces %s, which the package does not hold; the upgrade chain ends there", csvs[last].file, last, name)
			break
		}
		included[name] = true
		entries = append(entries, Entry{Name: name, Replaces: o.csv.replaces, Skips: o.csv.skips})
	}
	for _, entry := range entries {
		for _, name := range entry.Skips {
			if _, present := csvs[name]; present && !included[name] {
				included[name] = true
				entries = append(entries, Entry{Name: name})
			}
		}
	}
	if cycle := findCycle(entries); cycle != nil {
		c.fail("cycle", "%s: the upgrade graph has a cycle: %s", csvs[cycle[0]].file, strings.Join(cycle, " → "))
	}
	return entries
}

func (c *compiler) addPackage(pkg *Package, csvs map[string]object, reached map[string]bool) {
	names := map[string]bool{}
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			names[entry.Name], reached[entry.Name] = true, true
		}
	}
	stored := storedPackage{Name: pkg.Name, DefaultChannel: pkg.DefaultChannel, Channels: pkg.Channels}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		stored.Bundles = append(stored.Bundles, len(c.out.Bundles))
		pkg.Bundles = append(pkg.Bundles, c.addBundle(pkg.Name, csvs[name], nil, nil))
	}
	c.out.Packages = append(c.out.Packages, stored)
	pkg.seal()
	pkg.expressible(&c.report)
}

// findCycle returns a path that leads back to its start through replaces and skips, or nil.
func findCycle(entries []Entry) []string {
	edges := make(map[string][]string, len(entries))
	for _, entry := range entries {
		edges[entry.Name] = append([]string{entry.Replaces}, entry.Skips...)
	}
	var trail []string
	onTrail := map[string]bool{}
	var visit func(name string) []string
	visit = func(name string) []string {
		if onTrail[name] {
			return append(trail[slices.Index(trail, name):], name)
		}
		trail, onTrail[name] = append(trail, name), true
		for _, next := range edges[name] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		trail, onTrail[name] = trail[:len(trail)-1], false
		delete(edges, name)
		return nil
	}
	for _, entry := range entries {
		if cycle := visit(entry.Name); cycle != nil {
			return cycle
		}
	}
	return nil
}
