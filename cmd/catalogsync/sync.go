package main

import (
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"golang.org/x/term"

	"catalogsync/internal/app"
)

func syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync --config FILE",
		Short: "Poll every source once, and show what changed",
		Args:  cobra.NoArgs,
	}
	file, output, logger := addConfigFlag(command), addOutputFlag(command, "markdown"), addLogFlags(command, slog.LevelError)
	var options app.SyncOptions
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would change, and neither store nor publish")
	all := command.Flags().Bool("all", false, "list every change and finding, and count none")
	command.Flags().BoolVar(&options.Recheck, "recheck", false, "compare every digest, to find releases that were pushed again")
	command.Flags().BoolVar(&options.AllowRemovals, "allow-removals", false, "let removals past maxRemovalPercent through")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := loadConfig(*file)
		if err != nil {
			return err
		}
		var finish func()
		options.Progress, finish = progress()
		report, err := app.Sync(command.Context(), cfg, options, logger())
		finish()
		if err != nil {
			return err
		}
		err = printReport(output, report, func(w io.Writer) { printSync(newOutline(w, output), report, *all) })
		if err != nil || !report.Failed {
			return err
		}
		return errReported
	}
	return command
}

// progress draws a bar only on a terminal. Its total grows as each source's list comes in.
func progress() (advance func(found, done int), finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	var mu sync.Mutex
	// The extra step keeps the bar from finishing while another source's list is on its way.
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("syncing"), progressbar.OptionClearOnFinish())
	return func(found, done int) {
		mu.Lock()
		defer mu.Unlock()
		bar.AddMax(found)
		_ = bar.Add(done)
	}, func() { _ = bar.Finish() }
}
