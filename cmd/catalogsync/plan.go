package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/serve/httpserver"
	"catalogsync/internal/store"
)

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan --config FILE",
		Short: "Show what a config would change in each catalog",
		Long:  "Show what a config would change in each catalog, against its store or a running daemon. Nothing is changed, and no source is polled.",
		Args:  cobra.NoArgs,
	}
	file, report, logs := addConfigFlag(command), addReportFlags(command), addLogFlags(command, slog.LevelWarn)
	server := command.Flags().String("server", "", "the `URL` of a running daemon (default: the store, or listen.http if a daemon holds it)")
	tokenFile := command.Flags().String("token-file", "", "the `file` with the daemon's webhook token (default: webhookTokenFile)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		load := file.load
		if *server != "" {
			load = file.loadForDaemon
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		var plan diff.Report
		if *server == "" {
			plan, err = daemon.PlanAgainstStore(command.Context(), cfg, logs.logger())
		}
		if *server != "" || errors.Is(err, store.ErrLocked) {
			plan, err = planAgainstDaemon(command.Context(), file.path, cmp.Or(*server, cfg.Listen.HTTP), cmp.Or(*tokenFile, localTokenFile(cfg)))
			if _, unreachable := errors.AsType[*url.Error](err); unreachable && *server == "" {
				err = fmt.Errorf("a process holds the store, and nothing answers at this config's listen.http; if you have changed that, name the daemon with --server: %w", err)
			}
		}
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

// planAgainstDaemon sends the file as it is, so that the daemon reads it with its own folder and variables, as a reload would.
func planAgainstDaemon(ctx context.Context, configPath, server, tokenFile string) (plan diff.Report, err error) {
	client, err := newClient(ctx, server, tokenFile)
	if err != nil {
		return plan, usageError{err}
	}
	content, err := os.ReadFile(configPath)
	if err != nil {
		return plan, err
	}
	body, err := client.send(ctx, http.MethodPost, "/api/v1/plan", bytes.NewReader(content), httpserver.PlanTimeout+10*time.Second)
	if err != nil {
		switch refused, _ := errors.AsType[daemonError](err); refused.code {
		case http.StatusBadRequest:
			return plan, usageError{err}
		case http.StatusUnauthorized:
			return plan, fmt.Errorf("%w; give it with --token-file", err)
		case http.StatusNotFound, http.StatusMethodNotAllowed:
			return plan, fmt.Errorf("%w; it may be of a release that cannot plan", err)
		}
		return plan, err
	}
	defer body.Close()
	// Any JSON would decode, and must not pass for a plan with no changes.
	if err := json.NewDecoder(body).Decode(&plan); err != nil || plan.Catalogs == nil {
		return plan, errors.Join(errors.New("the server does not answer as catalogsync does"), err)
	}
	return plan, nil
}
