package main

import (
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
		finish := showProgress(&options)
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
