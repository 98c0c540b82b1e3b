package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	stdsync "sync"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

type syncReport struct {
	DryRun   bool             `json:"dryRun"`
	Sources  []syncedSource   `json:"sources"`
	Catalogs []status.Catalog `json:"catalogs"`
	// Changes has every catalog that changed, down to its bundles and edges.
	Changes []diff.Catalog `json:"changes"`
}

type syncedSource struct {
	status.Source
	Changes []diff.Change `json:"changes"`
}

func syncCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sync --config FILE",
		Short: "Poll every source once, and show what changed",
		Args:  cobra.NoArgs,
	}
	file, output, logs := addConfigFlag(command), addOutputFlag(command), addLogFlags(command, slog.LevelError)
	var request sync.Request
	dryRun := command.Flags().Bool("dry-run", false, "show what would change, and neither store nor publish")
	all := command.Flags().Bool("all", false, "list every change and finding, and count none")
	command.Flags().BoolVar(&request.Recheck, "recheck", false, "compare every digest, to find releases that were pushed again")
	command.Flags().BoolVar(&request.AllowRemovals, "allow-removals", false, "let removals past maxRemovalPercent through")
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := file.load()
		if err != nil {
			return err
		}
		advance, finish := progress()
		core, err := daemon.Open(cfg, logs.logger(), daemon.OpenOptions{Dry: *dryRun, Progress: advance, Lifetime: command.Context()})
		if errors.Is(err, store.ErrLocked) {
			return fmt.Errorf("%w; to have a running daemon poll now, use `catalogsync trigger SOURCE`", err)
		} else if err != nil {
			return err
		}
		defer core.Close()
		results := core.PollAll(command.Context(), request)
		finish()
		if err := command.Context().Err(); err != nil {
			return errors.New("interrupted; what was not finished was not stored")
		}

		state := core.Status()
		if !*dryRun {
			state = core.Publish(command.Context(), cfg)
		}
		changes, err := core.ChangesSinceOpen()
		if err != nil {
			return err
		}
		report := syncReport{DryRun: *dryRun, Catalogs: state.Catalogs, Changes: append([]diff.Catalog{}, changes...)}
		failed := slices.ContainsFunc(state.Publishings(), func(p status.Publishing) bool { return p.Error != "" })
		for _, source := range state.Sources {
			synced := syncedSource{source, []diff.Change{}}
			if i := slices.IndexFunc(results, func(r sync.Result) bool { return r.Source == source.Name }); i >= 0 {
				synced.Changes = append(synced.Changes, results[i].Changes...)
				failed = failed || results[i].Err != nil || results[i].Incomplete
			}
			report.Sources = append(report.Sources, synced)
		}
		if err := printReport(output, report, func(w io.Writer) { (&syncPrinter{w: w, all: *all}).print(report) }); err != nil || !failed {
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
	var mu stdsync.Mutex
	// The extra step keeps the bar from finishing while another source's list is on its way.
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("syncing"), progressbar.OptionClearOnFinish())
	return func(found, done int) {
		mu.Lock()
		defer mu.Unlock()
		bar.AddMax(found)
		_ = bar.Add(done)
	}, func() { _ = bar.Finish() }
}
