package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/diff"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
)

// Without --all, a catalog lists this many changes of each kind, and this many findings.
const changesListed, findingsListed = 20, 10

// syncPrinter writes the text of `sync`: for each catalog its changes, then its errors, and then the rest in numbers.
// What reaches clusters comes first, and what merely lies in a source is only counted.
type syncPrinter struct {
	w   io.Writer
	all bool
	// counted is set once something has been counted and not listed.
	counted bool
}

// printSync has every risk first in Markdown, which is read in a pull request, and then the text.
func printSync(o *outline, report app.SyncReport, all bool) {
	if report.Refused {
		printReasons(o, "Failed on these, so nothing was published", report.FailedOn)
	} else {
		printReasons(o, "Failed on", report.FailedOn)
	}
	if o.markdown {
		isListed := func(risk diff.Risk) bool {
			return all || risk.Package == "" || report.Scope.Uses(risk.Catalog, risk.Package, risk.Package)
		}
		printChangeRisks(o, lists.Filter(diff.NewReport(report.Changes).Risks, isListed))
	}
	var lines strings.Builder
	(&syncPrinter{w: &lines, all: all}).print(report)
	o.blocks(lines.String())
}

func (p *syncPrinter) print(r app.SyncReport) {
	// A source that catalogs derive from has only its state before them, since a failure there says why they have not changed.
	for i, source := range r.Sources {
		p.state(source, r.Catalogs[i])
		if !r.Scope.Feeds(source.Name) {
			p.content(r, source, r.Catalogs[i])
		}
	}
	for _, c := range r.Catalogs[len(r.Sources):] {
		p.derived(c, r.ChangesTo(c.Name))
	}
	for _, c := range r.Changes {
		if c.Kind == diff.Removed {
			fmt.Fprintf(p.w, "catalog %s: no longer in the config; %s removed\n", c.Name, words.Count(len(c.Packages), "package"))
		}
	}
	for i, source := range r.Sources {
		if r.Scope.Feeds(source.Name) {
			p.under("source "+source.Name+":", func() { p.content(r, source, r.Catalogs[i]) })
		}
	}
	served := lists.Filter(r.Changes, func(c diff.Catalog) bool { return p.all || !r.Scope.OnlyFeeds(c.Name) })
	if text := describeNotReviewed(served); text != "" {
		fmt.Fprintln(p.w, text)
	}
	if p.counted {
		fmt.Fprintln(p.w, "Add --all to list what is only counted here.")
	}
	if r.DryRun {
		fmt.Fprintln(p.w, "Dry run: nothing was stored.")
	} else if r.NoPublish && !r.Refused {
		fmt.Fprintln(p.w, "Nothing was mirrored or published. A sync without --no-publish does that.")
	}
}

// under writes a title before whatever write writes, if it writes anything.
func (p *syncPrinter) under(title string, write func()) {
	var lines strings.Builder
	w := p.w
	p.w = &lines
	write()
	p.w = w
	if lines.Len() > 0 {
		fmt.Fprint(p.w, title+"\n"+lines.String())
	}
}

func (p *syncPrinter) state(source app.SyncedSource, own status.Catalog) {
	counts, _, _ := diff.Count(source.Changes)
	fmt.Fprintf(p.w, "%s: %s; %d added, %d updated, %d removed; serving %s\n", source.Name, source.Phase,
		counts[diff.Added], counts[diff.Updated], counts[diff.Removed], words.Count(own.Packages, "package"))
	isAlsoAFinding := slices.ContainsFunc(source.Findings, func(f catalog.Finding) bool { return f.Repository == "" && f.Message == source.Message })
	if (source.Phase == status.Failed || source.Paused) && !isAlsoAFinding {
		fmt.Fprintln(p.w, "  "+source.Message)
	}
}

// content writes the changes and the findings of a source.
func (p *syncPrinter) content(r app.SyncReport, source app.SyncedSource, own status.Catalog) {
	changes, findings := r.ChangesTo(source.Name), slices.Concat(source.Findings, own.Findings)
	used := lists.Filter(changes, func(change diff.Package) bool { return p.all || r.Scope.Uses(source.Name, change.Name, change.Name) })
	if p.all || !r.Scope.OnlyFeeds(source.Name) {
		p.changes(used)
	} else {
		p.changes(notPassedOn(used, r))
	}
	printHeld(p.w, source.Held)
	// An error may be why the command fails, whatever it is about.
	told := lists.Filter(findings, func(f catalog.Finding) bool {
		return p.all || f.Severity == catalog.Error || r.Scope.HasFinding(source.Name, f)
	})
	p.findings(told)
	if len(used) < len(changes) || len(told) < len(findings) {
		p.counted = true
		fmt.Fprintf(p.w, "  in packages that no catalog uses: %s, %s\n",
			words.Count(len(changes)-len(used), "change"), words.Count(len(findings)-len(told), "warning"))
	}
	if source.Publish != nil {
		printPublished(p.w, *source.Publish, source.KeptInImage)
	}
}

// notPassedOn returns the changes to a source that no derived catalog shows in full, such as those that wait.
func notPassedOn(changes []diff.Package, r app.SyncReport) []diff.Package {
	type part struct {
		pkg, bundle string
		kind        diff.Kind
	}
	partsOf := func(change diff.Package) []part {
		if change.Kind != diff.Updated || len(change.Bundles) == 0 {
			return []part{{change.Name, "", change.Kind}}
		}
		return lists.Map(change.Bundles, func(b diff.Bundle) part { return part{change.Name, b.Name, b.Kind} })
	}
	derived := lists.FlatMap(r.Catalogs[len(r.Sources):], func(c status.Catalog) []diff.Package { return r.ChangesTo(c.Name) })
	isShown := lists.Set(lists.FlatMap(derived, partsOf), func(each part) part { return each })
	return lists.Filter(changes, func(change diff.Package) bool {
		return slices.ContainsFunc(partsOf(change), func(each part) bool { return !isShown[each] })
	})
}

// derived writes a derived catalog's part. Held removals come first, since they show in no change.
func (p *syncPrinter) derived(c status.Catalog, changes []diff.Package) {
	if len(changes)+len(c.Findings)+len(c.Waiting)+len(c.Retained) > 0 || c.Publish != nil || c.Mirror != nil {
		fmt.Fprintf(p.w, "catalog %s:\n", c.Name)
	}
	var others []catalog.Finding
	for _, found := range c.Findings {
		if found.Code == finding.RemovalsHeld {
			printFindings(p.w, []catalog.Finding{found})
		} else if p.all || found.Code != finding.Retained {
			others = append(others, found)
		}
	}
	printHeldPackages(p.w, c.Held)
	p.changes(slices.SortedStableFunc(slices.Values(changes), byGravestRisk))
	if len(c.Waiting)+len(c.Retained) > 0 {
		fmt.Fprintf(p.w, "  %d waiting, %d retained; see `catalogsync pending %s`\n", c.WaitingTotal(), c.RetainedTotal(), c.Name)
	}
	if c.NeedsApproval > 0 {
		fmt.Fprintf(p.w, "  %d waiting for a person\n", c.NeedsApproval)
	}
	p.findings(others)
	if c.Mirror != nil {
		fmt.Fprintf(p.w, "  mirrored %d of %s to %s\n", c.Mirror.Copied, words.Count(c.Mirror.Images, "image"), c.Mirror.To)
		printMirrorFailures(p.w, *c.Mirror, p.all)
	}
	if c.Publish != nil {
		printPublished(p.w, *c.Publish, c.KeptInImage)
	}
}

func byGravestRisk(a, b diff.Package) int {
	if len(a.Risks) == 0 || len(b.Risks) == 0 {
		return lists.TrueFirst(len(a.Risks) > 0, len(b.Risks) > 0)
	}
	return diff.ByGravity(a.Risks[0], b.Risks[0])
}

// changes writes a line for each package, and under that its risks and, if it was updated, its bundles.
func (p *syncPrinter) changes(changes []diff.Package) {
	seen := map[diff.Kind]int{}
	for _, change := range changes {
		var detail diff.Package
		if change.Kind == diff.Updated {
			detail = change
		}
		// A change that has a risk is never only counted.
		if !p.all && len(change.Risks) == 0 {
			seen[change.Kind]++
			if seen[change.Kind] > changesListed {
				continue
			}
		}
		lines := detail.BundleLines()
		if len(lines) == 0 || p.all {
			lines = detail.Lines()
		}
		fmt.Fprintln(p.w, "  "+redact.Line(describeChange(change, len(lines) > 0)))
		p.details(change.Risks, lines)
	}
	for _, kind := range []diff.Kind{diff.Added, diff.Updated} {
		p.rest("  ", seen[kind]-changesListed, string(kind))
	}
}

func (p *syncPrinter) details(risks []diff.Risk, lines []diff.Line) {
	const indent = "      "
	shown := 5
	if p.all {
		shown = len(risks) + len(lines)
	}
	for _, risk := range risks[:min(shown, len(risks))] {
		if risk.Bundle != "" {
			risk.Message += " [" + string(risk.Code) + "]"
		}
		fmt.Fprintf(p.w, "%s! %s\n", indent, redact.Line(risk.Message))
	}
	printLines(p.w, indent, lines[:min(shown, len(lines))])
	p.rest(indent, max(0, len(risks)-shown)+max(0, len(lines)-shown), "in this package")
}

func (p *syncPrinter) rest(indent string, rest int, what string) {
	if rest > 0 {
		p.counted = true
		fmt.Fprintf(p.w, "%sand %d more %s\n", indent, rest, what)
	}
}

// findings lists the errors, and the warnings that are the admin's to mend. The packages' own warnings are counted by code.
func (p *syncPrinter) findings(findings []catalog.Finding) {
	if p.all {
		printFindings(p.w, errorsFirst(findings))
		return
	}
	counts := map[catalog.Severity][]string{}
	totals, room := map[catalog.Severity]int{}, findingsListed
	for _, group := range explain.GroupAlike(findings) {
		first, listed := group[0], 0
		// What is about the whole source, such as held removals, says why much else is wrong.
		if first.Repository == "" {
			listed = min(len(group), findingsListed)
		} else if first.Severity == catalog.Error || explain.IsAboutConfig(first) {
			listed = min(len(group), room)
			room -= listed
		}
		printFindings(p.w, group[:listed])
		if rest := len(group) - listed; rest > 0 {
			totals[first.Severity] += rest
			counts[first.Severity] = append(counts[first.Severity], fmt.Sprintf("%d %s", rest, first.Code))
		}
	}
	for _, severity := range []catalog.Severity{catalog.Error, catalog.Warning} {
		if totals[severity] > 0 {
			p.counted = true
			fmt.Fprintf(p.w, "  %s not listed: %s\n", words.Count(totals[severity], string(severity)), strings.Join(counts[severity], ", "))
		}
	}
}

// printHeld lists every held removal, since the admin is asked to approve them all.
func printHeld(w io.Writer, held []status.HeldRemoval) {
	for _, removal := range held {
		fmt.Fprintln(w, "  held: "+redact.Line(removal.Item))
	}
}

func printHeldPackages(w io.Writer, held []string) {
	for _, name := range held {
		fmt.Fprintln(w, "  held: "+redact.Line(name))
	}
}

func printMirrorFailures(w io.Writer, mirror status.Mirror, all bool) {
	listed := mirror.Failures
	if !all {
		listed = listed[:min(len(listed), findingsListed)]
	}
	for _, failure := range listed {
		fmt.Fprintln(w, "  not mirrored: "+redact.Line(failure.Message))
	}
	if rest := mirror.Failing - len(listed); rest > 0 {
		fmt.Fprintf(w, "  and %d more not mirrored; `catalogsync pending` names the bundles that wait\n", rest)
	}
}

func printPublished(w io.Writer, published status.Publish, kept []string) {
	if published.Image != "" {
		fmt.Fprintln(w, "  published "+published.Image)
	}
	for _, name := range kept {
		fmt.Fprintf(w, "  kept package %s in its previous form\n", redact.Line(name))
	}
	if published.Inline > 0 {
		fmt.Fprintf(w, "  still inline, for lack of an image: %s\n", words.Count(published.Inline, "bundle"))
	}
	if published.Error != "" {
		fmt.Fprintf(w, "  not published to %s: %s\n", published.Repository, published.Error)
	}
}

func describeChange(change diff.Package, detailsFollow bool) string {
	line := change.Kind.Sign() + " " + change.Name + " "
	switch {
	case change.Kind != diff.Updated, change.From == change.To && detailsFollow:
		return line + change.Versions()
	case change.From != change.To:
		return line + change.From + " → " + change.To
	}
	return line + change.To + " (" + sameBundles + ")"
}

func printFindings(w io.Writer, findings []catalog.Finding) {
	for _, found := range findings {
		fmt.Fprintf(w, "  %s: %s [%s]\n", found.Severity, found.Message, found.Code)
	}
}
