package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
)

func imagesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "images --catalog NAME",
		Short: "List the images that a catalog needs, or write the files that mirror them",
		Long: `List the images that a catalog needs, or write the files that mirror them.
If the catalog may be incomplete, as before its first sync, it exits 1 and writes no file for another tool.`,
		Args: cobra.NoArgs,
	}
	backend := addBackendFlags(command)
	output := &choice{string(mirror.AsList), []string{
		string(mirror.AsList), string(mirror.AsJSON), string(mirror.AsMapping), string(mirror.AsSkopeo), string(mirror.AsIDMS), string(mirror.AsITMS),
	}}
	var request mirror.Request
	command.Flags().VarP(output, "output", "o", "the form of the list")
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&request.To, "to", "", "the mirror's `prefix`, for the images that rewriteImages does not match (default: mirror.to)")
	files := addClusterFilesFlags(command)
	command.MarkFlagsMutuallyExclusive("output", "cluster-files")
	cobra.CheckErr(command.MarkFlagRequired("catalog"))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := request.Check(); err != nil {
			return app.Usage(fmt.Errorf("--to: %w", err))
		}
		if err := files.check(); err != nil {
			return err
		}
		report, err := ask(command.Context(), backend, app.Backend.Images, request)
		if err != nil {
			return err
		}
		if files.dir != "" {
			return printImages(report, files.write)
		}
		return printImages(report, func(r *mirror.Report) (mirror.Output, error) { return r.Render(mirror.Format(output.value)) })
	}
	return command
}

func printImages(report *mirror.Report, render func(*mirror.Report) (mirror.Output, error)) error {
	output, err := render(report)
	printWarnings(slices.Concat(report.Warnings, output.Warnings))
	if errors.Is(err, mirror.ErrNoDestination) {
		return app.Usage(err)
	} else if err != nil {
		return err
	}
	if _, err := os.Stdout.Write(output.Data); err != nil || len(report.Incomplete) == 0 {
		return err
	}
	for _, reason := range report.Incomplete {
		fmt.Fprintln(os.Stderr, "incomplete:", redact.Line(reason))
	}
	return fmt.Errorf("catalog %s may need more images than are known; list them again after a sync that succeeds", report.Catalog)
}

// printWarnings shows the first few of each kind, since thousands of tags would bury the rest.
func printWarnings(warnings []mirror.Warning) {
	const shownOfEach = 20
	for _, group := range explain.GroupBy(warnings, func(a, b mirror.Warning) bool { return a.Code == b.Code }) {
		if hidden := len(group) - shownOfEach; hidden > 0 {
			group = append(group[:shownOfEach], mirror.Warning{Code: group[0].Code, Message: fmt.Sprintf("and %d more, which -o json lists", hidden)})
		}
		for _, warning := range group {
			fmt.Fprintln(os.Stderr, redact.Line(fmt.Sprintf("warning %s: %s", warning.Code, warning.Message)))
		}
	}
}
