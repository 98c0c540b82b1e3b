package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/maruel/natural"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/words"
)

// alike is all that is printed of an install, apart from where it is. A fleet has few such kinds.
type alike struct {
	state                               installs.State
	pkg, version, catalog, reason, next string
}

func alikeOf(v *installs.Verdict) alike {
	return alike{v.State, v.Package, cmp.Or(v.Version, v.Bundle), v.Catalog, v.Reason, v.Next}
}

func (a alike) stateInWords() string { return cmp.Or(string(a.state), "not judged") }

// groupAlike puts the worst state first.
func groupAlike(verdicts []installs.Verdict) [][]*installs.Verdict {
	byKind := map[alike][]*installs.Verdict{}
	for i := range verdicts {
		kind := alikeOf(&verdicts[i])
		byKind[kind] = append(byKind[kind], &verdicts[i])
	}
	groups := slices.Collect(maps.Values(byKind))
	slices.SortFunc(groups, func(x, y []*installs.Verdict) int {
		a, b := alikeOf(x[0]), alikeOf(y[0])
		return cmp.Or(a.state.Compare(b.state), cmp.Compare(a.pkg, b.pkg), natural.Compare(a.version, b.version),
			cmp.Compare(a.catalog, b.catalog), cmp.Compare(a.reason, b.reason), cmp.Compare(a.next, b.next))
	})
	return groups
}

// printInstalls gives one row to each kind of install that nobody has to act on, unless all are wanted in full.
func printInstalls(w io.Writer, report installs.Report, inFull bool) {
	var rows [][]*installs.Verdict
	for _, group := range slices.Concat(groupAlike(report.Installs), groupAlike(report.NotJudged)) {
		if inFull || isNoteworthy(group[0]) {
			printAlike(w, group)
		} else {
			rows = append(rows, group)
		}
	}
	if len(rows) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "STATE\tPACKAGE\tVERSION\tCATALOG\tWHERE\tNOTE")
		for _, group := range rows {
			kind := alikeOf(group[0])
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", kind.stateInWords(), redact.Line(kind.pkg), redact.Line(cmp.Or(kind.version, "-")),
				redact.Line(cmp.Or(kind.catalog, "-")), firstPlace(group), cmp.Or(kind.next, kind.reason))
		}
		_ = table.Flush()
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, summaryOfInstalls(report))
}

func isNoteworthy(v *installs.Verdict) bool {
	return v.State.NeedsAttention() || v.State == installs.Deprecated || v.InDoubt || v.BlockedIn != "" || v.BlockedPlan != ""
}

func placeOfInstall(v *installs.Verdict) string { return redact.Line(v.Cluster + "/" + v.Namespace) }

func firstPlace(group []*installs.Verdict) string {
	if len(group) > 1 {
		return fmt.Sprintf("%s and %d more", placeOfInstall(group[0]), len(group)-1)
	}
	return placeOfInstall(group[0])
}

// printAlike names every place, since somebody has to go to each.
func printAlike(w io.Writer, group []*installs.Verdict) {
	kind := alikeOf(group[0])
	heading := fmt.Sprintf("%s: %s %s", kind.stateInWords(), kind.pkg, kind.version)
	if kind.catalog != "" {
		heading += ", from " + kind.catalog
	}
	fmt.Fprintf(w, "%s\n  Where:  %s\n  Why:    %s\n", redact.Line(heading), strings.Join(lists.Map(group, placeOfInstall), ", "), kind.reason)
	if kind.next != "" {
		fmt.Fprintf(w, "  Next:   %s\n", kind.next)
	}
	fmt.Fprintln(w)
}

func summaryOfInstalls(report installs.Report) string {
	byState := map[installs.State]int64{}
	for _, verdict := range report.Installs {
		byState[verdict.State]++
	}
	var counts []string
	for _, state := range installs.States() {
		if byState[state] > 0 {
			counts = append(counts, humanize.Comma(byState[state])+" "+string(state))
		}
	}
	if len(report.NotJudged) > 0 {
		counts = append(counts, humanize.Comma(int64(len(report.NotJudged)))+" not judged")
	}
	text := fmt.Sprintf("%s in %s", words.Count(len(report.Installs)+len(report.NotJudged), "install"), words.Count(len(report.Clusters), "cluster"))
	if len(counts) > 0 {
		text += ": " + strings.Join(counts, ", ")
	}
	if len(report.Unreadable) > 0 {
		text += fmt.Sprintf(". %s could not be read, and may run more", words.Count(len(report.Unreadable), "other cluster"))
	}
	return text + "."
}
