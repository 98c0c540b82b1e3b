package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
)

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan --config FILE",
		Short: "Show what a config would change in each catalog",
		Long:  "Show what a config would change in each catalog, against its store or a running daemon. Nothing is changed, and no source is polled.",
		Args:  cobra.NoArgs,
	}
	file, report, logger := addConfigFlag(command), addReportFlags(command), addLogFlags(command, slog.LevelWarn)
	server := command.Flags().String("server", "", "the `URL` of a running daemon (default: the store, or listen.http if a daemon holds it)")
	tokenFile := command.Flags().String("token-file", "", "the `file` with the daemon's webhook token (default: webhookTokenFile)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		load := config.Load
		if *server != "" {
			load = config.LoadWithoutKeys
		}
		cfg, err := load(*file)
		if err != nil {
			return app.Usage(err)
		}
		target := app.Target{Server: *server, TokenFile: cmp.Or(*tokenFile, localTokenFile(cfg)), ForPlan: true}
		if *server == "" {
			target.Config = cfg
		}
		backend, err := app.Open(command.Context(), target, logger())
		if err != nil {
			return report.failure(fmt.Errorf("plan: %w", err))
		}
		defer backend.Close()
		plan, err := backend.Plan(command.Context(), *file)
		if err != nil {
			return report.failure(fmt.Errorf("plan: %w", err))
		}
		return report.print(plan, "Plan", "Not known before a poll or a restart")
	}
	return command
}

// localTokenFile passes over a file that is only on the daemon's machine.
func localTokenFile(cfg *config.Config) string {
	if _, err := os.Stat(cfg.WebhookTokenFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return cfg.WebhookTokenFile
}
