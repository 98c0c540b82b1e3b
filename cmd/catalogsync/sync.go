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

	"catalogsync/catalog"
	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/redact"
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
	Changes []store.Change `json:"changes"`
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
			synced := syncedSource{source, []store.Change{}}
			if i := slices.IndexFunc(results, func(r sync.Result) bool { return r.Source == source.Name }); i >= 0 {
				synced.Changes = append(synced.Changes, results[i].Changes...)
				failed = failed || results[i].Err != nil || results[i].Incomplete
			}
			report.Sources = append(report.Sources, synced)
		}
		if err := printReport(output, report, report.print); err != nil || !failed {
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

func (r syncReport) print(w io.Writer) {
	for i, source := range r.Sources {
		counts := map[string]int{}
		for _, change := range source.Changes {
			counts[change.Kind]++
		}
		fmt.Fprintf(w, "%s: %s; %d added, %d updated, %d removed; serving %s\n", source.Name, source.Phase,
			counts[store.Added], counts[store.Updated], counts[store.Removed], count(r.Catalogs[i].Packages, "package"))
		for _, change := range source.Changes {
			fmt.Fprintln(w, "  "+redact.Line(describeChange(change)))
		}
		printBriefly(w, r.changesTo(source.Name))
		printFindings(w, source.Findings)
		if source.Phase == status.Failed || source.Paused {
			fmt.Fprintln(w, "  "+source.Message)
		}
		if source.Publish != nil {
			printPublished(w, *source.Publish, source.KeptInImage)
		}
	}
	for i, c := range r.Catalogs {
		var changes []diff.Package
		if derived := i >= len(r.Sources); derived {
			changes = r.changesTo(c.Name)
		}
		if len(changes)+len(c.Findings) > 0 || c.Publish != nil {
			fmt.Fprintf(w, "catalog %s:\n", c.Name)
		}
		for _, p := range changes {
			fmt.Fprintln(w, "  "+redact.Line(describeChange(store.Change{Package: p.Name, Kind: string(p.Kind), From: p.From, To: p.To})))
		}
		printBriefly(w, changes)
		printFindings(w, c.Findings)
		if c.Publish != nil {
			printPublished(w, *c.Publish, c.KeptInImage)
		}
	}
	for _, c := range r.Changes {
		if c.Kind == diff.Removed {
			fmt.Fprintf(w, "catalog %s: no longer in the config; %s removed\n", c.Name, count(len(c.Packages), "package"))
		}
	}
	if r.DryRun {
		fmt.Fprintln(w, "Dry run: nothing was stored.")
	}
}

func (r syncReport) changesTo(catalog string) []diff.Package {
	if i := slices.IndexFunc(r.Changes, func(c diff.Catalog) bool { return c.Name == catalog }); i >= 0 {
		return r.Changes[i].Packages
	}
	return nil
}

func printPublished(w io.Writer, published status.Publish, kept []string) {
	if published.Image != "" {
		fmt.Fprintln(w, "  published "+published.Image)
	}
	for _, name := range kept {
		fmt.Fprintf(w, "  kept package %s in its previous form\n", redact.Line(name))
	}
	if published.Inline > 0 {
		fmt.Fprintf(w, "  still inline, for lack of an image: %s\n", count(published.Inline, "bundle"))
	}
	if published.Error != "" {
		fmt.Fprintf(w, "  not published to %s: %s\n", published.Repository, published.Error)
	}
}

func describeChange(change store.Change) string {
	switch {
	case change.Kind == store.Added:
		return "+ " + change.Package + " " + change.To
	case change.Kind == store.Removed:
		return "- " + change.Package + " " + change.From
	case change.From == change.To:
		return "~ " + change.Package + " " + change.To + " (other content)"
	}
	return "~ " + change.Package + " " + change.From + " → " + change.To
}

func printFindings(w io.Writer, findings []catalog.Finding) {
	for _, finding := range findings {
		fmt.Fprintf(w, "  %s: %s [%s]\n", finding.Severity, finding.Message, finding.Code)
	}
}
