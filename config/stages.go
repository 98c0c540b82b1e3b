package config

import (
	"slices"
	"strings"
)

// Catalog returns the derived catalog of that name, or nil.
func (c *Config) Catalog(name string) *Catalog {
	if i := slices.IndexFunc(c.Catalogs, func(each Catalog) bool { return each.Name == name }); i >= 0 {
		return &c.Catalogs[i]
	}
	return nil
}

// Stages returns a derived catalog and every catalog that it derives from, each after those that it needs.
func (c *Config) Stages(name string) []*Catalog {
	stages, _ := c.ancestry(name)
	return stages
}

// RootsOf returns the sources that a derived catalog comes from, directly or through earlier stages, in the order of their precedence.
func (c *Config) RootsOf(name string) Names {
	_, roots := c.ancestry(name)
	return roots
}

func (c *Config) ancestry(name string) (stages []*Catalog, roots Names) {
	visited := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if visited[name] {
			return
		}
		visited[name] = true
		stage := c.Catalog(name)
		if stage == nil {
			roots = append(roots, name)
			return
		}
		for _, from := range stage.Sources {
			visit(from)
		}
		stages = append(stages, stage)
	}
	visit(name)
	return stages, roots
}

// HasHolds reports whether a catalog, or an earlier stage of it, can make a bundle wait.
func (c *Config) HasHolds(name string) bool {
	return slices.ContainsFunc(c.Stages(name), func(stage *Catalog) bool {
		return slices.ContainsFunc(stage.Rules, Rule.IsHold) || c.AwaitsImages(stage)
	})
}

// IsHold reports whether the rule can make a bundle wait.
func (r Rule) IsHold() bool { return r.MinAge > 0 || r.Strictness() > 0 }

// noCycle refuses a catalog that derives from itself.
func (p *problems) noCycle(c *Config, catalog Catalog) {
	var through []string
	isCycle := false
	for _, stage := range c.Stages(catalog.Name) {
		isCycle = isCycle || slices.Contains(stage.Sources, catalog.Name)
		if stage.Name != catalog.Name && slices.ContainsFunc(c.Stages(stage.Name), func(s *Catalog) bool { return s.Name == catalog.Name }) {
			through = append(through, stage.Name)
		}
	}
	if len(through) == 0 {
		p.require(!isCycle, "sources", "catalog %s names itself; a catalog derives from sources and from other catalogs", catalog.Name)
		return
	}
	p.require(!isCycle, "sources", "catalog %s derives from itself, through %s; stages must not form a cycle", catalog.Name, strings.Join(through, ", "))
}
