package main

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"catalogsync/internal/app"
	"catalogsync/internal/report/gate"
)

func syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync --config FILE",
		Short: "Poll every source once, and show what changed",
		Long: "Poll every source once, mirror and publish, and show what changed. While a daemon holds the store, use trigger instead.\n\n" +
			"It exits 1 if a poll, a download, a copy or a push failed, if a published catalog had to keep a package as it was,\n" +
			"or if a catalog could not learn what it served before. A rejected release or a held removal fails only --fail-on.\n\n" +
			"--fail-on compares with what was last served or published, before anything is mirrored or pushed. What it refuses is\n" +
			"refused again, and cannot be exported, until the cause is gone or a sync without the flag accepts it. It passes over\n" +
			"approved bundles, and packages that no catalog uses. An upgrade that cannot be reviewed fails any code of a review.",
		Example: "catalogsync sync --config config.yaml --fail-on stranded,package-removed,removals-held",
		Args:    cobra.NoArgs,
	}
	file, output, logger := addConfigFlag(command), addOutputFlag(command, "markdown"), addLogFlags(command, slog.LevelError)
	var options app.SyncOptions
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would change, and neither store nor publish")
	command.Flags().BoolVar(&options.NoPublish, "no-publish", false, "store what changed, and leave mirroring and publishing to a later sync")
	failOn := addFailOnFlag(command, gate.OfSync(), "publish nothing and exit 1 on these `codes` of risks and findings, or on any with risk, error or warning")
	all := command.Flags().Bool("all", false, "list every change and finding, and count none")
	command.Flags().BoolVar(&options.Recheck, "recheck", false, "compare every digest, to find releases that were pushed again")
	command.Flags().BoolVar(&options.AllowRemovals, "allow-removals", false, "let held removals through, in sources, catalogs and outputs")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := loadConfig(*file)
		if err != nil {
			return err
		}
		options.FailOn = failOn.codes
		finish := showProgress(&options)
		report, err := app.Sync(command.Context(), cfg, options, logger())
		finish()
		if err != nil {
			return err
		}
		err = printReport(output, report, withConfig(*file, func(w io.Writer) { printSync(newOutline(w, output), report, *all) }))
		if err != nil || !report.Failed {
			return err
		}
		return cmp.Or(gate.Failure(report.FailedOn), errReported)
	}
	return command
}

// showProgress draws bars only on a terminal: one for the polls, and then one for the mirrors. Each total grows as more is found.
func showProgress(options *app.SyncOptions) (finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	var mu sync.Mutex
	// The extra step keeps a bar from finishing while more is on its way.
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("syncing"), progressbar.OptionClearOnFinish())
	options.Progress = func(found, done int) {
		mu.Lock()
		defer mu.Unlock()
		bar.AddMax(found)
		_ = bar.Add(done)
	}
	restart := sync.OnceFunc(bar.Reset)
	options.Copying = func(done, total int, bytes int64) {
		mu.Lock()
		defer mu.Unlock()
		restart()
		bar.ChangeMax(total + 1)
		bar.Describe(fmt.Sprintf("mirroring %d of %d images, %s", done, total, humanize.IBytes(uint64(bytes))))
		_ = bar.Set(done)
	}
	return func() { _ = bar.Finish() }
}
