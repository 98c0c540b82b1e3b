package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/plan"
)

type planRequest struct {
	file, base, server, tokenFile string
	withGraphs                    bool
	log                           *slog.Logger
}

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan --config FILE [--base FILE]",
		Short: "Show what a config would change in each catalog",
		Long: "Show what a config would change in each catalog. Nothing is changed. A line that starts with ? names what the plan\n" +
			"cannot know, and fails any --fail-on.\n\n" +
			"Without --base, it compares with the config's store or a running daemon, and polls no source. A daemon reads the file\n" +
			"as if it were its own, so relative paths and CATALOGSYNC_ variables are the daemon's.\n\n" +
			"With --base, it needs no store. It reads the sources and the published images itself, and fails if a source cannot be\n" +
			"read. A relative path in the base means what is beside that file if it exists, and otherwise what is beside --config.\n" +
			"An empty base has no catalogs.\n\n" +
			"With --cluster, it names the installs that the change harms, as install-blocked, install-removed or install-stranded.\n\n" +
			"--fail-on passes over approved bundles. Its package-removed also fails on a catalog that goes, and on held removals.",
		Example: "catalogsync plan --config config.yaml --base main.yaml -o markdown --fail-on stranded,package-removed",
		Args:    cobra.NoArgs,
	}
	file, logger := addConfigFlag(command), addLogFlags(command, slog.LevelWarn)
	report, clusters := addReportFlags(command, gate.OfPlan()), addClusterFlags(command, "say what the change does to this")
	var request planRequest
	command.Flags().StringVar(&request.base, "base", "", "compare with the config in this `file`, and use no store")
	command.Flags().StringVar(&request.server, "server", "", "the `URL` of a running daemon (default: the store, or listen.http if a daemon holds it)")
	command.Flags().StringVar(&request.tokenFile, "token-file", "", "the `file` with the daemon's webhook token (default: webhookTokenFile)")
	command.MarkFlagsMutuallyExclusive("base", "server")
	command.MarkFlagsMutuallyExclusive("base", "token-file")
	command.RunE = func(command *cobra.Command, _ []string) error {
		request.withGraphs = clusters.given()
		ctx, codes := command.Context(), report.failOn.codes
		request.file, request.log = *file, logger()
		if command.Flags().Changed("base") && request.base == "" {
			return app.Usage(errors.New("--base names no file"))
		}
		if i := slices.IndexFunc(codes, func(code string) bool { return slices.Contains(gate.OfInstalls(), code) }); i >= 0 && !clusters.given() {
			return app.Usage(fmt.Errorf("--fail-on %s needs --cluster", codes[i]))
		}
		// The report has every finding and failure of a poll, so the log would only repeat them.
		if request.base != "" && !command.Flags().Changed("log-level") {
			request.log = slog.New(slog.DiscardHandler)
		}
		cfg, outcome, err := request.plan(ctx, codes)
		if err != nil {
			return report.failure(err)
		}
		changes := changeReport{Report: outcome.Report, server: request.server}
		var incomplete error
		if outcome.Incomplete {
			incomplete = errors.New("plan: a source or an image could not be read, so the plan is incomplete")
		}
		if clusters.given() {
			if outcome.Graphs == nil {
				return report.failure(errors.New("plan: this daemon's release cannot plan for clusters; upgrade it, or use --base"))
			}
			changes.Impact = plan.ImpactOn(clusters.fleet(ctx), outcome.Report, cfg)
			incomplete = errors.Join(incomplete, changes.Unreadable.Err())
		}
		err = report.print(changes, gate.Scope{Config: cfg}, "Plan", request.unknownsTitle())
		if incomplete != nil {
			return report.failure(incomplete)
		}
		return err
	}
	return command
}

func (r planRequest) unknownsTitle() string {
	if r.base != "" {
		return "Not known"
	}
	return "Not known before a poll or a restart"
}

func (r planRequest) plan(ctx context.Context, codes gate.Codes) (cfg *config.Config, outcome plan.Outcome, err error) {
	load := config.Load
	if r.server != "" {
		load = config.LoadWithoutKeys
	}
	if cfg, err = load(r.file); err != nil {
		return nil, outcome, app.Usage(err)
	}
	if r.base != "" {
		outcome, err = r.againstBase(ctx, cfg, codes)
	} else {
		outcome, err = r.againstBackend(ctx, cfg)
	}
	if err != nil {
		err = fmt.Errorf("plan: %w", err)
	}
	return cfg, outcome, err
}

func (r planRequest) againstBase(ctx context.Context, cfg *config.Config, codes gate.Codes) (plan.Outcome, error) {
	base, err := config.LoadBase(r.base, r.file)
	if err != nil {
		return plan.Outcome{}, app.Usage(fmt.Errorf("the base config cannot be used; an empty file would show every catalog as new:\n%w", err))
	}
	return app.PlanAgainst(ctx, base, cfg, codes, r.log)
}

func (r planRequest) againstBackend(ctx context.Context, cfg *config.Config) (plan.Outcome, error) {
	target := app.Target{Server: r.server, TokenFile: cmp.Or(r.tokenFile, localTokenFile(cfg)), ForPlan: true, WithGraphs: r.withGraphs}
	if r.server == "" {
		target.Config = cfg
	}
	backend, err := app.Open(ctx, target, r.log)
	if err != nil {
		return plan.Outcome{}, err
	}
	defer backend.Close()
	report, err := backend.Plan(ctx, r.file)
	return plan.Outcome{Report: report}, err
}

// localTokenFile passes over a file that is only on the daemon's machine.
func localTokenFile(cfg *config.Config) string {
	if isMissing(cfg.WebhookTokenFile) {
		return ""
	}
	return cfg.WebhookTokenFile
}
