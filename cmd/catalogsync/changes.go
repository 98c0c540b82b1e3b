package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/plan"
	"catalogsync/internal/words"
)

// sameBundles is said of a package that has changed in nothing that has a line of its own.
const sameBundles = "its description or other metadata, with the same bundles and edges"

// reportFlags say how `plan` and `diff` report, and how they exit.
type reportFlags struct {
	output   *choice
	exitCode *bool
	failOn   *failOn
}

// changeReport is what `plan` and `diff` print.
type changeReport struct {
	diff.Report
	// Impact is nil unless a plan was given clusters.
	*plan.Impact
	// FailedOn has what --fail-on has found.
	FailedOn []gate.Reason `json:"failedOn,omitempty"`
	// server is the daemon that made a plan, if one was named.
	server string
}

func addReportFlags(command *cobra.Command, codes gate.Codes) reportFlags {
	usage := "exit 1 on these `codes` of risks, or on any with risk"
	if slices.Contains(codes, string(catalog.Error)) {
		usage = "exit 1 on these `codes` of risks and findings, or on any with risk, error or warning"
	}
	return reportFlags{
		output:   addOutputFlag(command, "markdown"),
		exitCode: command.Flags().Bool("exit-code", false, "exit 1 if there is a difference, and 2 on any error"),
		failOn:   addFailOnFlag(command, codes, usage),
	}
}

// failure keeps an error from passing for a difference. diff(1) has the same codes.
func (f reportFlags) failure(err error) error {
	if *f.exitCode {
		return app.Usage(err)
	}
	return err
}

// print writes a report, with a word for its last line and a heading for its unknowns.
func (f reportFlags) print(report changeReport, scope gate.Scope, total, unknowns string) error {
	if report.Impact != nil {
		report.FailedOn = f.failOn.codes.Risks(report.InstallRisks())
		report.Unknowns = append(report.Unknowns, report.Doubts()...)
	}
	report.FailedOn = append(report.FailedOn, f.failOn.codes.Report(report.Report, scope)...)
	report.Graphs = nil
	text := withServer(report.server, func(w io.Writer) { printChanges(newOutline(w, f.output), report, total, unknowns) })
	if err := printReport(f.output, report, text); err != nil {
		return f.failure(err)
	}
	if len(report.FailedOn) == 0 && report.Changed && *f.exitCode {
		return errReported
	}
	return gate.Failure(report.FailedOn)
}

func printChanges(o *outline, report changeReport, total, unknowns string) {
	printReasons(o, "Failed on", report.FailedOn)
	if report.Impact != nil {
		printImpact(o, report.Impact)
	}
	printChangeRisks(o, report.Risks)
	o.list(unknowns, lists.Map(report.Unknowns, func(unknown diff.Unknown) string { return "? " + o.quote(unknown.Message) }))
	const findingsShown = 20
	findings := lists.Map(errorsFirst(report.Findings), o.describe)
	if rest := len(findings) - findingsShown; rest > 0 {
		findings = append(findings[:findingsShown], fmt.Sprintf("and %d more, which -o json lists", rest))
	}
	o.list("Findings", findings)
	o.list("Notes", lists.Map(report.Notes, o.quote))
	o.blocks(lists.Map(report.Catalogs, func(c diff.Catalog) string {
		var lines strings.Builder
		printCatalogChanges(&lines, c)
		return lines.String()
	})...)
	all := lists.FlatMap(report.Catalogs, func(c diff.Catalog) []diff.Package { return c.Packages })
	if text := describeNotReviewed(report.Catalogs); text != "" {
		o.paragraph(text)
	}
	if report.Impact != nil {
		o.paragraph(describeImpact(report.Impact))
	}
	switch {
	case len(report.Catalogs) > 0:
		packages, bundles, edges := diff.Count(all)
		o.paragraph(fmt.Sprintf("%s: packages %s; bundles %s; edges %s.", total, describeTally(packages), describeTally(bundles), describeTally(edges)))
	case report.Changed && len(report.Unknowns) == 0:
		o.paragraph("No catalog's content changes.")
	case len(report.Unknowns) > 0:
		o.paragraph("No changes in what is known.")
	default:
		o.paragraph("No changes.")
	}
}

func errorsFirst(findings []catalog.Finding) []catalog.Finding {
	return slices.SortedStableFunc(slices.Values(findings), func(a, b catalog.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
}

func printChangeRisks(o *outline, risks []diff.Risk) {
	o.list("Risks", lists.Map(risks, func(risk diff.Risk) string { return o.alarm(risk.Catalog, risk.Message, string(risk.Code)) }))
}

// describeNotReviewed returns nothing if the report has the risks of every upgrade.
func describeNotReviewed(catalogs []diff.Catalog) string {
	counts := diff.CountNotReviewed(catalogs)
	var parts []string
	if n := counts[diff.NotAtHand]; n > 0 {
		parts = append(parts, words.Count(n, "bundle")+" for lack of manifests")
	}
	if n := counts[diff.TooMany]; n > 0 {
		parts = append(parts, words.Count(n, "bundle")+" past the bound of one report")
	}
	if len(parts) == 0 {
		return ""
	}
	return "Not reviewed: " + strings.Join(parts, ", and ") + ". `catalogsync review` shows the risks of any one."
}

func printCatalogChanges(w io.Writer, c diff.Catalog) {
	indent := ""
	if c.Name != "" {
		indent = "    "
		fmt.Fprintf(w, "%s catalog %s\n", c.Kind.Sign(), redact.Line(c.Name))
	}
	for _, p := range c.Packages {
		fmt.Fprintf(w, "%s%s package %s\n", indent, p.Kind.Sign(), redact.Line(p.Name+" "+p.Versions()))
		lines := p.Lines()
		if p.Kind != diff.Updated {
			// Every edge of such a package comes or goes with it.
			lines = diff.Package{Bundles: p.Bundles, Channels: p.Channels, Deprecations: p.Deprecations}.Lines()
		} else if len(lines) == 0 {
			lines = []diff.Line{{Kind: diff.Updated, Text: sameBundles}}
		}
		printLines(w, indent+"    ", lines)
	}
	if c.OtherBlobsChanged {
		fmt.Fprintln(w, indent+"~ blobs that belong to no package")
	}
}

func printLines(w io.Writer, indent string, lines []diff.Line) {
	for _, line := range lines {
		fmt.Fprintf(w, "%s%s %s\n", indent, line.Kind.Sign(), redact.Line(line.Text))
	}
}

func describeTally(tally diff.Tally) string {
	var parts []string
	for _, kind := range []diff.Kind{diff.Added, diff.Updated, diff.Removed} {
		if tally[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", tally[kind], kind))
		}
	}
	if len(parts) == 0 {
		return "unchanged"
	}
	return strings.Join(parts, ", ")
}
