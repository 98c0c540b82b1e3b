// Package resolver holds internal/graph against OLM v0's own resolver, which test/tools/olm-resolve runs.
package resolver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"github.com/blang/semver/v4"

	"catalogsync/internal/graph"
	h "catalogsync/test/harness"
)

// question is a channel, and the bundles from which to upgrade in it.
type question struct {
	Title     string
	Entries   []graph.Entry
	Installed []graph.Node
}

type outcome struct{ Installs, Error string }

type answer struct {
	Fresh    outcome
	Upgrades []outcome
}

// tally counts what OLM did, so that a test can tell that its channels cover each case.
type tally struct {
	Channels, Refused int
	// The rest count installed bundles. ByRange, Down and FromOutside are parts of Steps, and ChoseItself is a part of Stays.
	Steps, ByRange, Down, FromOutside int
	Stays, ChoseItself                int
}

// newQuestion asks about every entry, every name that an entry has, and the others.
func newQuestion(title string, entries []graph.Entry, others ...graph.Node) question {
	var nodes []graph.Node
	for _, entry := range entries {
		nodes = append(nodes, entry.Node)
	}
	nodes = append(nodes, others...)
	for _, entry := range entries {
		for _, name := range entry.Predecessors() {
			nodes = append(nodes, graph.NodeFromName(name))
		}
	}
	q, asked := question{Title: title, Entries: entries}, map[string]bool{}
	for i, node := range nodes {
		// No cluster holds a CSV whose version does not parse. Outside the channel, an empty version means an unknown one.
		_, err := semver.ParseTolerant(node.Version)
		if !asked[node.Name] && (err == nil || (node.Version == "" && i < len(entries))) {
			q.Installed = append(q.Installed, node)
		}
		asked[node.Name] = true
	}
	return q
}

func askOLM(t *testing.T, questions []question) []answer {
	t.Helper()
	var in, complaints bytes.Buffer
	for _, q := range questions {
		h.Check(t, json.NewEncoder(&in).Encode(q))
	}
	command := exec.CommandContext(t.Context(), h.Tool(t, "olm-resolve", "run `make tools`"))
	command.Stdin, command.Stderr = &in, &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("olm-resolve: %v\n%.4000s", err, &complaints)
	}
	answers, decoder := make([]answer, len(questions)), json.NewDecoder(bytes.NewReader(out))
	for i := range answers {
		h.Check(t, decoder.Decode(&answers[i]))
	}
	return answers
}

func compare(t *testing.T, questions []question) tally {
	t.Helper()
	var counts tally
	for i, olm := range askOLM(t, questions) {
		counts.compare(t, questions[i], olm)
	}
	t.Logf("%+v", counts)
	return counts
}

func (counts *tally) compare(t *testing.T, q question, olm answer) {
	t.Helper()
	fail := func(what, ours string, theirs outcome) {
		t.Helper()
		entries, _ := json.Marshal(q.Entries)
		t.Fatalf("%s, %s: graph says %q, and OLM %+v\n%.4000s", q.Title, what, ours, theirs, entries)
	}
	channel := graph.New(q.Entries)
	counts.Channels++
	if err := channel.Check(); (err != nil) != (olm.Fresh.Error != "") {
		fail("why the channel is invalid", fmt.Sprint(err), olm.Fresh)
	} else if err != nil {
		counts.Refused++
		return
	}
	if head := channel.Chain()[0].Name; head != olm.Fresh.Installs {
		fail("the head", head, olm.Fresh)
	}
	for i, installed := range q.Installed {
		theirs := olm.Upgrades[i]
		// OLM makes no InstallPlan when its resolver chooses what is installed already.
		if theirs.Installs == installed.Name {
			theirs.Installs = ""
			counts.ChoseItself++
		}
		next, found := channel.Next(graph.V0, installed)
		if theirs.Error != "" || next.Name != theirs.Installs || found != (theirs.Installs != "") {
			fail("the step from "+installed.Name, next.Name, olm.Upgrades[i])
		}
		if !found {
			counts.Stays++
			continue
		}
		counts.Steps++
		if !next.Supersedes(installed.Name) {
			counts.ByRange++
		}
		if graph.Compare(next.Node, installed) < 0 {
			counts.Down++
		}
		if !slices.ContainsFunc(q.Entries, func(e graph.Entry) bool { return e.Name == installed.Name }) {
			counts.FromOutside++
		}
	}
}
