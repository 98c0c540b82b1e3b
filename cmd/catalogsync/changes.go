package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/diff"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

// sameBundles is said of a package that has changed in nothing that has a line of its own.
const sameBundles = "its description or other metadata, with the same bundles and edges"

// reportFlags say how `plan` and `diff` report, and how they exit.
type reportFlags struct {
	output   *choice
	exitCode *bool
}

func addReportFlags(command *cobra.Command) reportFlags {
	return reportFlags{addOutputFlag(command, "markdown"), command.Flags().Bool("exit-code", false, "exit 1 if there is a difference, and 2 on any error")}
}

// failure keeps an error from passing for a difference. diff(1) has the same codes.
func (f reportFlags) failure(err error) error {
	if *f.exitCode {
		return app.Usage(err)
	}
	return err
}

// print writes a report, with a word for its last line and a heading for its unknowns.
func (f reportFlags) print(report diff.Report, total, unknowns string) error {
	if err := printReport(f.output, report, func(w io.Writer) { printChanges(newOutline(w, f.output), report, total, unknowns) }); err != nil {
		return f.failure(err)
	} else if report.Changed && *f.exitCode {
		return errReported
	}
	return nil
}

func printChanges(o *outline, report diff.Report, total, unknowns string) {
	printChangeRisks(o, report.Risks)
	if len(report.Unknowns) > 0 {
		o.heading(unknowns)
	}
	for _, unknown := range report.Unknowns {
		o.item(0, "? %s", o.quote(unknown.Message))
	}
	if len(report.Findings) > 0 {
		const shown = 20
		o.heading("Findings")
		for _, found := range report.Findings[:min(shown, len(report.Findings))] {
			o.finding(found)
		}
		if rest := len(report.Findings) - shown; rest > 0 {
			o.item(0, "and %d more, which -o json lists", rest)
		}
	}
	var all []diff.Package
	for _, c := range report.Catalogs {
		var lines strings.Builder
		printCatalogChanges(&lines, c)
		o.block("text", lines.String())
		all = append(all, c.Packages...)
	}
	if text := describeNotReviewed(report.Catalogs); text != "" {
		o.paragraph(text)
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

func printChangeRisks(o *outline, risks []diff.Risk) {
	if len(risks) > 0 {
		o.heading("Risks")
	}
	for _, risk := range risks {
		where := ""
		if risk.Catalog != "" {
			where = o.quote(risk.Catalog) + ": "
		}
		o.item(0, "! %s%s [%s]", where, o.quote(risk.Message), o.quote(string(risk.Code)))
	}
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
