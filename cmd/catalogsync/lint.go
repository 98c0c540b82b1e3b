package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/archive"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/lint"
	"catalogsync/internal/words"
)

type lintReport struct {
	Path     string            `json:"path"`
	Packages []lintedPackage   `json:"packages"`
	Findings []catalog.Finding `json:"findings"`
}

type lintedPackage struct {
	Name           string            `json:"name"`
	DefaultChannel string            `json:"defaultChannel"`
	Channels       []catalog.Channel `json:"channels"`
	Digest         string            `json:"digest"`
}

func lintCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "lint PATH...",
		Short: "Show the findings for package folders or archives, before they are pushed",
		Long:  `Show the findings for package folders or archives, before they are pushed. It exits 1 on an error.`,
		Args:  cobra.MinimumNArgs(1),
	}
	output := addOutputFlag(command)
	var options lint.Options
	command.Flags().BoolVar(&options.Strict, "strict", false, "make errors of warnings, as a source's strict does")
	command.Flags().BoolVar(&options.ConvertCRDs, "convert-crds", true, "check what converting v1beta1 objects would loosen")
	command.RunE = func(_ *cobra.Command, paths []string) error {
		var reports []lintReport
		failed := false
		for _, path := range paths {
			if _, err := os.Stat(path); err != nil {
				return app.Usage(err)
			}
			report := lintPath(path, options)
			reports = append(reports, report)
			failed = failed || catalog.HasError(report.Findings) || (options.Strict && len(report.Findings) > 0)
		}
		err := printReport(output, reports, func(w io.Writer) {
			for _, report := range reports {
				report.print(w)
			}
		})
		if err == nil && failed {
			return errReported
		}
		return err
	}
	return command
}

func lintPath(path string, options lint.Options) lintReport {
	report := lintReport{path, []lintedPackage{}, []catalog.Finding{}}
	add := func(findings ...catalog.Finding) lintReport {
		for _, found := range findings {
			report.Findings = append(report.Findings, found.In(path, ""))
		}
		return report
	}
	files, err := archive.ReadPath(path, limit.Default())
	if err != nil {
		return add(catalog.Findingf(finding.BadArchive, "%v; give a package's folder or its tar.gz", err))
	}
	artifact, findings := lint.Compile(files, options)
	if artifact == nil {
		return add(findings...)
	}
	members, findings := catalog.Assemble("", []catalog.Part{{Repository: path, Artifact: artifact}})
	report.Findings = append(report.Findings, findings...)
	for _, m := range members {
		report.Packages = append(report.Packages, lintedPackage{m.Name, m.DefaultChannel, m.Channels, m.Digest()})
	}
	return report
}

func (r lintReport) print(w io.Writer) {
	if len(r.Packages) == 0 {
		fmt.Fprintf(w, "%s: rejected\n", r.Path)
	}
	for _, pkg := range r.Packages {
		fmt.Fprintf(w, "%s: package %s, default channel %s\n", r.Path, pkg.Name, pkg.DefaultChannel)
		for _, channel := range pkg.Channels {
			line := fmt.Sprintf("channel %s: head %s, %s", channel.Name, channel.Head().Name, words.Count(len(channel.Entries), "bundle"))
			fmt.Fprintln(w, "  "+redact.Line(line))
		}
	}
	printFindings(w, r.Findings)
}
