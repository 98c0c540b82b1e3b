package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/doctor"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/words"
)

var errNoCatalogs = errors.New("give --server or --config")

type doctorRequest struct {
	files                                 []string
	kubeconfig, namespace, server, config string
	tokenFile                             string
}

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [-f PATH]... [--server URL] [--config FILE]",
		Short: "Find the risks in a cluster's Subscriptions, or in Subscription files",
		Long: "Find the risks in a cluster's Subscriptions and InstallPlans, or in files. It changes nothing, and exits 1 if it finds one.\n" +
			"With --server or --config, it also holds them against the catalogs.",
		Args: cobra.NoArgs,
	}
	output, logger := addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var request doctorRequest
	command.Flags().StringArrayVarP(&request.files, "filename", "f", nil, "read this `path` instead of a cluster: a file, a folder, or - for stdin")
	command.Flags().StringVar(&request.kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `file` (default: as kubectl, or the pod's account)")
	command.Flags().StringVarP(&request.namespace, "namespace", "n", "", "look at this `namespace` only (default: all)")
	command.Flags().StringVar(&request.server, "server", "", "take the catalogs from the daemon at this `URL`")
	command.Flags().StringVarP(&request.config, "config", "c", "", "take the catalogs from this config `file`'s store, or from the daemon that holds it")
	command.Flags().StringVar(&request.tokenFile, "token-file", "", "the `file` with the webhook token, which a daemon needs to fetch a bundle")
	command.MarkFlagsMutuallyExclusive("filename", "kubeconfig")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		var cfg *config.Config
		if request.config != "" {
			if cfg, err = loadConfig(request.config); err != nil {
				return err
			}
		}
		objects, err := request.objects(command.Context())
		if err != nil {
			return err
		}
		report, unavailable := request.examine(command.Context(), objects, cfg, logger())
		if err := printReport(output, report, func(w io.Writer) { printRisks(w, report) }); err != nil {
			return err
		}
		switch {
		case objects.Failure != nil:
			return fmt.Errorf("read the cluster: %w", redact.Error(objects.Failure))
		case unavailable != nil && !errors.Is(unavailable, errNoCatalogs):
			// A pipeline that asked for these checks must not pass without them.
			return fmt.Errorf("read the catalogs: %w", unavailable)
		case len(report.Unsynced) > 0:
			return fmt.Errorf("the Subscriptions to %s were not checked, since a source has never been synced; run `catalogsync sync` first",
				strings.Join(report.Unsynced, ", "))
		case len(report.Risks) > 0:
			return errReported
		}
		return nil
	}
	return command
}

func (r doctorRequest) objects(ctx context.Context) (*doctor.Objects, error) {
	if len(r.files) > 0 {
		objects, err := doctor.ReadFiles(r.files, os.Stdin, r.namespace)
		return objects, app.Usage(err)
	}
	client, err := doctor.Connect(r.kubeconfig)
	if err != nil {
		return nil, app.Usage(err)
	}
	objects, err := doctor.ReadCluster(ctx, client, r.namespace)
	return objects, redact.Error(err)
}

// examine returns a report even if the catalogs are unavailable.
func (r doctorRequest) examine(ctx context.Context, objects *doctor.Objects, cfg *config.Config, log *slog.Logger) (_ doctor.Report, unavailable error) {
	if cfg == nil && r.server == "" {
		return doctor.Examine(objects, nil, errNoCatalogs, nil), errNoCatalogs
	}
	backend, err := app.Open(ctx, app.Target{Config: cfg, Server: r.server, TokenFile: r.tokenFile}, log)
	if err != nil {
		return doctor.Examine(objects, nil, err, nil), err
	}
	defer backend.Close()
	accountsOf := func(catalog, pkg, bundle string) ([]string, error) {
		question := explain.Question{Catalog: catalog, Package: pkg, Version: bundle}
		reviewed, err := backend.Review(ctx, upgrade.Question{Question: question, From: upgrade.FromNothing})
		if err != nil {
			return nil, err
		}
		return reviewed.Profile.ServiceAccounts, nil
	}
	catalogs, err := backend.Graphs(ctx)
	return doctor.Examine(objects, catalogs, err, accountsOf), err
}

func printRisks(w io.Writer, report doctor.Report) {
	for _, risk := range report.Risks {
		fmt.Fprintf(w, "%s: %s\n  Problem:      %s\n  Consequence:  %s\n  Fix:          %s\n", risk.Object, risk.Code, risk.Problem, risk.Consequence, risk.Fix)
		for line := range strings.Lines(risk.Example) {
			fmt.Fprintf(w, "%18s%s\n", "", strings.TrimSuffix(line, "\n"))
		}
		fmt.Fprintln(w)
	}
	for _, skipped := range report.Skipped {
		fmt.Fprintln(w, "Skipped", skipped)
	}
	if report.Unapplied > 0 {
		fmt.Fprintf(w, "Skipped what OLM reports of %s, since the files have no status\n", words.Count(report.Unapplied, "Subscription"))
	}
	if len(report.NotInFiles) > 0 {
		fmt.Fprintln(w, "Skipped the kinds that the files do not have:", strings.Join(report.NotInFiles, ", "))
	}
	found := "No risks"
	if len(report.Risks) > 0 {
		found = words.Count(len(report.Risks), "risk")
	} else if len(report.Skipped) > 0 {
		fmt.Fprintln(w, "The result does not cover what was skipped.")
	}
	fmt.Fprintf(w, "%s found in %s and %s.\n", found, words.Count(report.Subscriptions, "Subscription"), words.Count(report.InstallPlans, "InstallPlan"))
}
