package catalog

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/lists"
)

// A hostile package could otherwise fill the status with a finding for each of thousands of entries.
const maxWayForwardFindings = 100

var bothOLMs = []graph.OLM{graph.V0, graph.V1}

func (p *Package) subject(bundle string, related ...string) finding.Subject {
	return finding.Subject{Package: p.Name, Bundle: bundle, Version: p.Bundle(bundle).Version}.With(related...)
}

// checkWayForward has a finding for each edge that leads down, for each version that cannot reach the head
// of one of its channels, and for each channel from whose head there is no way on to the package's later versions.
func (p *Package) checkWayForward() []Finding {
	graphs := lists.Map(p.Channels, func(channel Channel) *graph.Channel { return channel.Graph() })
	findings := slices.Concat(p.downgrades(graphs), p.deadEnds(graphs), p.stuckVersions(graphs))
	if more := len(findings) - maxWayForwardFindings; more > 0 {
		summary := Findingf(finding.StuckVersion, "%d more versions or channels of package %s have no way forward", more, p.Name)
		findings = append(findings[:maxWayForwardFindings], summary.About(findings[maxWayForwardFindings].Subject))
	}
	return findings
}

func (p *Package) downgrades(graphs []*graph.Channel) []Finding {
	edges := lists.Distinct(lists.FlatMap(graphs, (*graph.Channel).Downgrades), func(edge graph.Downgrade) graph.Downgrade { return edge })
	return lists.Map(edges, func(edge graph.Downgrade) Finding {
		found := Findingf(finding.Downgrade,
			"%s replaces or skips %s, which has a higher version; OLM v0 takes that step, and OLM v1 does not", edge.To, edge.From)
		return found.About(p.subject(edge.To, edge.From))
	})
}

func (p *Package) stuckVersions(graphs []*graph.Channel) []Finding {
	places, heads := map[string][]string{}, map[string][]string{}
	for i, channel := range p.Channels {
		stuckUnder := map[string][]graph.OLM{}
		for _, olm := range bothOLMs {
			for _, entry := range graphs[i].Stuck(olm) {
				stuckUnder[entry.Name] = append(stuckUnder[entry.Name], olm)
			}
		}
		for name, olms := range stuckUnder {
			places[name] = append(places[name], fmt.Sprintf("the head of channel %q, %s, under %s", channel.Name, channel.Head().Name, nameOLMs(olms)))
			heads[name] = append(heads[name], channel.Head().Name)
		}
	}
	var findings []Finding
	for _, bundle := range p.Bundles {
		if unreached := places[bundle.Name]; unreached != nil {
			found := Findingf(finding.StuckVersion, "a cluster that runs %s never gets to %s; cover it in a later version's skips or olm.skipRange",
				bundle.Name, strings.Join(unreached, ", nor to "))
			findings = append(findings, found.About(p.subject(bundle.Name, heads[bundle.Name]...)))
		}
	}
	return findings
}

func (p *Package) deadEnds(graphs []*graph.Channel) []Finding {
	// The head of an only channel is the newest bundle.
	if len(graphs) == 1 {
		return nil
	}
	sequence := graph.SequenceOfChannels(graphs...)
	latest := slices.MaxFunc(p.Bundles, func(a, b *Bundle) int { return sequence.Compare(a.Node(), b.Node()) })
	var findings []Finding
	// Many channels may share a head, and the answer depends on the head alone.
	endsUnder := map[string][]graph.OLM{}
	for _, channel := range p.Channels {
		head := channel.Head().Bundle.Node()
		if graph.Compare(head, latest.Node()) == 0 {
			continue
		}
		olms, known := endsUnder[head.Name]
		if !known {
			olms = slices.DeleteFunc(slices.Clone(bothOLMs), func(olm graph.OLM) bool {
				return slices.ContainsFunc(graphs, func(other *graph.Channel) bool {
					step, found := other.Next(olm, head)
					return found && sequence.Compare(step.Node, head) > 0
				})
			})
			endsUnder[head.Name] = olms
		}
		if len(olms) > 0 {
			found := Findingf(finding.DeadEndChannel, "channel %q ends at %s, and under %s no channel leads on from there to later versions such as %s",
				channel.Name, head.Name, nameOLMs(olms), latest.Name)
			findings = append(findings, found.About(p.subject(head.Name, latest.Name)))
		}
	}
	return findings
}

func nameOLMs(olms []graph.OLM) string {
	if len(olms) == 1 {
		return olms[0].String()
	}
	return "OLM v0 and OLM v1"
}
