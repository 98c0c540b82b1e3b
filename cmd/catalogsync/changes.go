package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/diff"
	"catalogsync/internal/redact"
)

// reportFlags say how `plan` and `diff` report, and how they exit.
type reportFlags struct {
	output   *choice
	exitCode *bool
}

func addReportFlags(command *cobra.Command) reportFlags {
	return reportFlags{addOutputFlag(command), command.Flags().Bool("exit-code", false, "exit 1 if there is a difference, and 2 on any error")}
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
	if err := printReport(f.output, report, func(w io.Writer) { printChanges(w, report, total, unknowns) }); err != nil {
		return f.failure(err)
	} else if report.Changed && *f.exitCode {
		return errReported
	}
	return nil
}

func printChanges(w io.Writer, report diff.Report, total, unknowns string) {
	if len(report.Risks) > 0 {
		fmt.Fprintln(w, "Risks:")
		for _, risk := range report.Risks {
			where := ""
			if risk.Catalog != "" {
				where = risk.Catalog + ": "
			}
			fmt.Fprintf(w, "  ! %s\n", redact.Line(fmt.Sprintf("%s%s [%s]", where, risk.Message, risk.Code)))
		}
		fmt.Fprintln(w)
	}
	if len(report.Unknowns) > 0 {
		fmt.Fprintln(w, unknowns+":")
		for _, unknown := range report.Unknowns {
			fmt.Fprintln(w, "  ? "+redact.Line(unknown.Message))
		}
		fmt.Fprintln(w)
	}
	if len(report.Findings) > 0 {
		const shown = 20
		fmt.Fprintln(w, "Findings:")
		printFindings(w, report.Findings[:min(shown, len(report.Findings))])
		if rest := len(report.Findings) - shown; rest > 0 {
			fmt.Fprintf(w, "  and %d more, which -o json lists\n", rest)
		}
		fmt.Fprintln(w)
	}
	var all []diff.Package
	for _, c := range report.Catalogs {
		printCatalogChanges(w, c)
		all = append(all, c.Packages...)
	}
	switch {
	case len(report.Catalogs) > 0:
		packages, bundles, edges := diff.Count(all)
		fmt.Fprintf(w, "%s: packages %s; bundles %s; edges %s.\n", total, describeTally(packages), describeTally(bundles), describeTally(edges))
	case report.Changed && len(report.Unknowns) == 0:
		fmt.Fprintln(w, "No catalog's content changes.")
	case len(report.Unknowns) > 0:
		fmt.Fprintln(w, "No changes in what is known.")
	default:
		fmt.Fprintln(w, "No changes.")
	}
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
			lines = []diff.Line{{Kind: diff.Updated, Text: "other content, with the same bundles and edges"}}
		}
		printLines(w, indent+"    ", lines)
	}
	if c.OtherBlobsChanged {
		fmt.Fprintln(w, indent+"~ blobs that belong to no package")
	}
	fmt.Fprintln(w)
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
