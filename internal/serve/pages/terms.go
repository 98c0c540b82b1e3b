package pages

import (
	"runtime"
	"slices"
	stdsync "sync"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/search"
)

// termsCache spares each search from gathering every package's terms again, which reads a CSV from the disk.
type termsCache struct {
	mu stdsync.Mutex
	// byName has the last few forms of each package, since catalogs may serve different ones.
	byName map[string][]cachedTerms
}

type cachedTerms struct {
	digest, repository string
	terms              func() search.Terms
}

func (c *termsCache) of(member catalog.Member) search.Terms { return c.entry(member).terms() }

// gather reads the terms of many packages on all cores, since the first search after a start needs them all.
func (c *termsCache) gather(members []catalog.Member) {
	lists.MapInParallel(runtime.GOMAXPROCS(0), members, c.of)
}

func (c *termsCache) entry(member catalog.Member) cachedTerms {
	const formsKept, namesKept = 8, 20_000
	c.mu.Lock()
	defer c.mu.Unlock()
	forms := c.byName[member.Name]
	if i := slices.IndexFunc(forms, func(t cachedTerms) bool { return t.digest == member.Digest() && t.repository == member.Repository }); i >= 0 {
		return forms[i]
	}
	if c.byName == nil || len(c.byName) > namesKept {
		c.byName = map[string][]cachedTerms{}
	}
	added := cachedTerms{member.Digest(), member.Repository, stdsync.OnceValue(func() search.Terms { return readTerms(member) })}
	c.byName[member.Name] = slices.Concat([]cachedTerms{added}, first(formsKept-1, forms).Items)
	return added
}

func readTerms(member catalog.Member) search.Terms {
	terms := search.TermsOf(member)
	about, _ := search.ReadAbout(member.Package, member.Head()) // A package whose files are damaged is still found by all the rest.
	terms.Provider = redact.Line(about.Provider.Name)
	return terms
}
