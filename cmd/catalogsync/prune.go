package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

func pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "prune --catalog NAME [--delete] [--server URL] [--config FILE]",
		Short: "List the mirrored images that nothing needs any more, or delete them",
		Args:  cobra.NoArgs,
	}
	flags, output := addBackendFlags(command), addOutputFlag(command)
	var request copier.PruneRequest
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a catalog that has a mirror")
	command.Flags().BoolVar(&request.Delete, "delete", false, "delete the images, and not only list them")
	tokenFile := command.Flags().String("token-file", "", "the `file` with the daemon's webhook token (default: webhookTokenFile)")
	cobra.CheckErr(command.MarkFlagRequired("catalog"))
	command.RunE = func(command *cobra.Command, _ []string) error {
		target, err := flags.target()
		if err != nil {
			return err
		}
		target.TokenFile, target.Writes = *tokenFile, request.Delete
		if target.Config != nil {
			target.TokenFile = cmp.Or(*tokenFile, localTokenFile(target.Config))
		}
		backend, err := app.Open(command.Context(), target, flags.logger())
		if err != nil {
			return err
		}
		defer backend.Close()
		report, err := backend.Prune(command.Context(), request)
		if err != nil {
			return err
		}
		err = printReport(output, report, func(w io.Writer) { printPruned(w, report) })
		if err != nil || len(report.Failures) == 0 {
			return err
		}
		return errReported
	}
	return command
}

func printPruned(w io.Writer, report *copier.PruneReport) {
	if len(report.Images) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "IMAGE\tSIZE\tLAST NEEDED")
		for _, each := range report.Images {
			fmt.Fprintf(table, "%s\t%s\t%s\n", redact.Line(each.Image), humanize.IBytes(uint64(each.Size)), words.Relative(each.Unneeded, time.Now()))
		}
		_ = table.Flush()
	}
	count := words.Count(len(report.Images), "image")
	switch {
	case len(report.Images) > 0 && report.Deleted:
		fmt.Fprintf(w, "Deleted %s. The registry frees the space when it collects its garbage.\n", count)
	case len(report.Images) > 0:
		fmt.Fprintf(w, "Nothing was deleted. Add --delete to delete %s.\n", count)
	case len(report.Failures) == 0:
		fmt.Fprintln(w, "There is nothing to prune.")
	}
	if report.Retained > 0 {
		fmt.Fprintf(w, "Kept until `retention` ends: %s.\n", words.Count(report.Retained, "image"))
	}
	if len(report.InUse) > 0 {
		fmt.Fprintf(w, "Kept for another tag or index: %s, which -o json lists.\n", words.Count(len(report.InUse), "image"))
	}
	for _, failure := range report.Failures {
		fmt.Fprintln(w, "failed:", redact.Line(failure))
	}
}
