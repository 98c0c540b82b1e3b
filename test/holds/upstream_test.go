package holds

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"catalogsync/test/fbctest"
)

// randomPackage is a package as its authors have it. Version n is n.0.0, and replaces the one below it in each channel.
type randomPackage struct {
	defaultChannel string
	channels       map[string][]int
	// builds counts how often each version has been built again.
	builds map[int]int
}

func (p randomPackage) clone() randomPackage {
	p.channels, p.builds = maps.Clone(p.channels), maps.Clone(p.builds)
	return p
}

func (p randomPackage) add(channel string, version int) {
	p.channels[channel] = slices.Compact(slices.Sorted(slices.Values(append([]int{version}, p.channels[channel]...))))
}

func (p randomPackage) render(name string) *fbctest.Package {
	pkg := &fbctest.Package{Name: name, DefaultChannel: p.defaultChannel}
	bundles := map[int]fbctest.Bundle{}
	for _, channel := range slices.Sorted(maps.Keys(p.channels)) {
		var versions []string
		for _, version := range p.channels[channel] {
			versions = append(versions, fmt.Sprint(version, ".0.0"))
		}
		chain := fbctest.New(name, versions...)
		pkg.Channels = append(pkg.Channels, fbctest.Channel{Name: channel, Entries: chain.Channels[0].Entries})
		for i, version := range p.channels[channel] {
			chain.Bundles[i].Image += fmt.Sprint("-", p.builds[version])
			bundles[version] = chain.Bundles[i]
		}
	}
	for _, version := range slices.Sorted(maps.Keys(bundles)) {
		pkg.Bundles = append(pkg.Bundles, bundles[version])
	}
	return pkg
}

// randomUpstream is a catalog whose authors do all that real ones do.
type randomUpstream struct {
	*rand.Rand
	// A package with no channels has been removed. past has the forms that each has had.
	packages map[string]randomPackage
	past     map[string][]randomPackage
	newest   map[string]int
}

var (
	randomPackageNames = []string{"a", "b", "c", "d"}
	randomChannelNames = []string{"alpha", "fast", "stable"}
)

func newRandomUpstream(random *rand.Rand) *randomUpstream {
	u := &randomUpstream{Rand: random, packages: map[string]randomPackage{}, past: map[string][]randomPackage{}, newest: map[string]int{}}
	for _, name := range randomPackageNames {
		u.packages[name] = randomPackage{"stable", map[string][]int{"stable": {1, 2}, "fast": {2, 3}}, map[int]int{}}
		u.newest[name] = 3
	}
	return u
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// change makes one change to a package, and says what that was.
func (u *randomUpstream) change(name string) string {
	u.past[name] = append(u.past[name], u.packages[name])
	p := u.packages[name].clone()
	release := func() int {
		u.newest[name]++
		return u.newest[name]
	}
	other := oneOf(u.Rand, randomChannelNames)
	kind, channel, version := "push", other, 0
	if len(p.channels) > 0 {
		kind = oneOf(u.Rand, []string{
			"push", "push", "push to two channels", "promote", "prune", "prune", "replace a channel", "replace the package", "rebuild", "rebuild all",
			"move the default", "move the default with a release", "rename a channel", "remove a channel", "remove the package", "go back",
		})
		channel = oneOf(u.Rand, slices.Sorted(maps.Keys(p.channels)))
		version = oneOf(u.Rand, p.channels[channel])
	}
	switch kind {
	case "push":
		p.add(channel, release())
	case "push to two channels":
		p.add(channel, release())
		p.add(other, u.newest[name])
	case "promote":
		p.add(other, version)
	case "prune":
		p.channels[channel] = slices.DeleteFunc(slices.Clone(p.channels[channel]), func(v int) bool { return v == version })
	case "replace a channel":
		p.channels[channel] = []int{release()}
	case "replace the package":
		p.channels = map[string][]int{other: {release()}}
	case "rebuild":
		p.builds[version]++
	case "rebuild all":
		for version := range u.newest[name] {
			p.builds[version+1]++
		}
	case "move the default":
		p.defaultChannel = channel
	case "move the default with a release":
		p.add(other, release())
		p.defaultChannel = other
	case "rename a channel":
		versions := p.channels[channel]
		delete(p.channels, channel)
		p.channels[other] = versions
		if p.defaultChannel == channel {
			p.defaultChannel = other
		}
	case "remove a channel":
		delete(p.channels, channel)
	case "remove the package":
		clear(p.channels)
	case "go back":
		p = oneOf(u.Rand, u.past[name][max(0, len(u.past[name])-4):]).clone()
	}
	maps.DeleteFunc(p.channels, func(_ string, versions []int) bool { return len(versions) == 0 })
	if len(p.channels) > 0 && p.channels[p.defaultChannel] == nil {
		p.defaultChannel = slices.Max(slices.Collect(maps.Keys(p.channels)))
	}
	u.packages[name] = p
	return fmt.Sprintf("%s: %s, to %v with the default %s", name, kind, p.channels, p.defaultChannel)
}

// render adds a package that never changes, since an empty source is taken for a failure.
func (u *randomUpstream) render() []*fbctest.Package {
	all := []*fbctest.Package{fbctest.New("steady", "1.0.0")}
	for _, name := range randomPackageNames {
		if len(u.packages[name].channels) > 0 {
			all = append(all, u.packages[name].render(name))
		}
	}
	return all
}
