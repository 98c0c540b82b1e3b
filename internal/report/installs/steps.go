package installs

import (
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// This file answers what an install would do in a given catalog, which need not be the one that it follows.

// Package returns nil if the catalog lacks the package.
func (j *Judge) Package(in *status.Graphs, name string) *catalog.Package {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.offer(in, name).served
}

// Steps returns the upgrades that OLM makes from what is installed. Unless they end at a head, stuck is a sentence that says why.
func (j *Judge) Steps(in *status.Graphs, install cluster.Install) (steps []*catalog.Bundle, stuck string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	o := j.offer(in, install.Package)
	if o.served == nil {
		return nil, o.whyRemoved()
	}
	way := o.routeIn(o.followed(install.Channels), install, o.nodeOf(install))
	return lists.Map(way.steps, func(step graph.Node) *catalog.Bundle { return o.served.Bundle(step.Name) }), way.stuck
}

// Matching returns the bundles in an extension's channels and range, from the one that OLM v1 likes best.
func (j *Judge) Matching(in *status.Graphs, install cluster.Install) []*catalog.Bundle {
	j.mu.Lock()
	defer j.mu.Unlock()
	o := j.offer(in, install.Package)
	if o.served == nil {
		return nil
	}
	nodes := highestFirst(o.followed(install.Channels))
	return lists.Map(o.allowed(slices.Compact(nodes), install.Range), func(node graph.Node) *catalog.Bundle { return o.served.Bundle(node.Name) })
}
