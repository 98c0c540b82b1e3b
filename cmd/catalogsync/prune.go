package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/output/airgap"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

func pruneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "prune {--catalog NAME [--server URL] [--config FILE] | --receipt FILE [--to PREFIX]} [--cluster CLUSTER]... [--delete]",
		Short: "List the mirrored images that nothing needs any more, or delete them",
		Long: "List the mirrored images that nothing needs any more, or delete them. " +
			"With --catalog it looks at that catalog's mirror, and with --receipt at what loads have pushed. " +
			"With --cluster it spares what those clusters run or are installing, and does nothing if one cannot be read.",
		Args: cobra.NoArgs,
	}
	flags, output := addBackendFlags(command), addOutputFlag(command)
	var request copier.PruneRequest
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a catalog that has a mirror")
	command.Flags().BoolVar(&request.Delete, "delete", false, "delete the images, and not only list them")
	clusters := addClusterFlags(command, "spare what runs in this")
	var loaded loadedFlags
	loaded.add(command)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if clusters.given() {
			if request.Running, err = copier.ReadRunning(command.Context(), clusters.orCurrent(), clusters.options); err != nil {
				return err
			}
		}
		var report *copier.PruneReport
		if command.Flags().Changed("receipt") {
			report, err = loaded.prune(command.Context(), request)
		} else {
			report, err = pruneMirror(command.Context(), flags, loaded.Token.File, request)
		}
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

func pruneMirror(ctx context.Context, flags *backendFlags, tokenFile string, request copier.PruneRequest) (*copier.PruneReport, error) {
	target, err := flags.target()
	if err != nil {
		return nil, err
	}
	target.TokenFile, target.Writes = tokenFile, request.Delete
	if target.Config != nil {
		target.TokenFile = cmp.Or(tokenFile, localTokenFile(target.Config))
	}
	backend, err := app.Open(ctx, target, flags.logger())
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	return backend.Prune(ctx, request)
}

// loadedFlags are for pruning what `load` has pushed, where there is no daemon and no config.
type loadedFlags struct {
	airgap.Access
	receipt, retention string
}

func (f *loadedFlags) add(command *cobra.Command) {
	command.Flags().StringVar(&f.receipt, "receipt", "", "prune what loads have pushed for the catalog of this receipt `file`")
	command.Flags().StringVar(&f.To, "to", "", "with --receipt, the `prefix` that they pushed under (default: the receipt's)")
	command.Flags().StringVar(&f.retention, "retention", "30d", "with --receipt, the `time` for which an image stays after a load has dropped it")
	addRegistryFlags(command, &f.Insecure, &f.CAFile, &f.Token)
	command.Flags().Lookup("token-file").Usage = "the `file` with the daemon's webhook token or, with --receipt, the registry's credentials"
	command.MarkFlagsOneRequired("catalog", "receipt")
	for _, name := range []string{"receipt", "to", "retention", "insecure", "ca-file", "token-env"} {
		command.MarkFlagsMutuallyExclusive("catalog", name)
	}
	command.MarkFlagsMutuallyExclusive("receipt", "config")
	command.MarkFlagsMutuallyExclusive("receipt", "server")
}

func (f *loadedFlags) prune(ctx context.Context, request copier.PruneRequest) (*copier.PruneReport, error) {
	retention, err := config.ParseDuration(f.retention)
	if err != nil || retention < 0 {
		return nil, app.Usage(errors.New("--retention: write it like 30d or 0s"))
	}
	if err := (mirror.Request{To: f.To}).Check(); err != nil {
		return nil, app.Usage(fmt.Errorf("--to: %w", err))
	}
	receipt, err := airgap.ReadReceipt(f.receipt)
	if err != nil {
		return nil, app.Usage(fmt.Errorf("--receipt: %w", err))
	}
	f.To = cmp.Or(f.To, receipt.To)
	options := airgap.PruneOptions{Catalog: receipt.Catalog, Access: f.Access, Retention: retention, Delete: request.Delete, Running: request.Running}
	return airgap.Prune(ctx, options)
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
	if report.Running > 0 {
		fmt.Fprintf(w, "Kept for the clusters: %s.\n", words.Count(report.Running, "image"))
	}
	if len(report.InUse) > 0 {
		fmt.Fprintf(w, "Kept for another tag or index: %s, which -o json lists.\n", words.Count(len(report.InUse), "image"))
	}
	for _, failure := range report.Failures {
		fmt.Fprintln(w, "failed:", redact.Line(failure))
	}
}
