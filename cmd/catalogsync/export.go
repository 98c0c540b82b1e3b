package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/export"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
)

type exportRequest struct {
	catalog, server   string
	folder            export.Folder
	archives, removed bool
}

type exportReport struct {
	Catalog string `json:"catalog"`
	Dir     string `json:"dir"`
	Files   int    `json:"files"`
}

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export --config FILE --catalog NAME --dir DIR",
		Short: "Write a stored catalog as a file-based catalog, or as its original archives",
		Long:  "Write a stored catalog into a folder. What an earlier export left there is removed, and nothing else is.",
		Args:  cobra.NoArgs,
	}
	file, output, logs := addConfigFlag(command), addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var request exportRequest
	command.Flags().StringVar(&request.catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&request.folder.Path, "dir", "", "the `folder` to write to")
	command.Flags().BoolVar(&request.archives, "archives", false, "write the original archives")
	command.Flags().BoolVar(&request.removed, "removed", false, "with --archives, include removed packages that retention still keeps")
	command.Flags().StringVar(&request.server, "server", "", "the `URL` of the daemon that holds the store (default: listen.http)")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("catalog"), command.MarkFlagRequired("dir")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if request.removed && !request.archives {
			return usageError{errors.New("--removed needs --archives")}
		}
		cfg, err := file.load()
		if err != nil {
			return err
		}
		var stream io.ReadCloser
		core, err := daemon.Open(cfg, logs.logger(), daemon.OpenOptions{Dry: true})
		if errors.Is(err, store.ErrLocked) {
			stream, err = request.fromDaemon(command.Context(), cfg)
		} else if err == nil {
			defer core.Close()
			stream, err = request.fromStore(core, cfg)
		}
		if err != nil {
			return fmt.Errorf("export %s: %w", request.catalog, err)
		}
		defer stream.Close()
		save, noun := request.folder.SaveFBC, "package"
		if request.archives {
			save, noun = request.folder.SaveArchives, "archive"
		}
		files, err := save(stream)
		if err != nil {
			return fmt.Errorf("export %s: %w", request.catalog, err)
		}
		return printReport(output, exportReport{request.catalog, request.folder.Path, files}, func(w io.Writer) {
			fmt.Fprintf(w, "Wrote %s to %s.\n", count(files, noun), request.folder.Path)
		})
	}
	return command
}

// checkSources keeps an export from a new or lost store from wiping the last export, which may be the only backup.
func (r *exportRequest) checkSources(cfg *config.Config, state status.Status) error {
	sources := config.Names{r.catalog}
	if i := slices.IndexFunc(cfg.Catalogs, func(c config.Catalog) bool { return c.Name == r.catalog }); i >= 0 {
		sources = cfg.Catalogs[i].Sources
	}
	for _, source := range state.Sources {
		// A daemon of an earlier release gives no doubts, but says whether the source is incomplete.
		if !slices.Contains(sources, source.Name) || !source.Incomplete {
			continue
		}
		servesNothing := slices.ContainsFunc(state.Catalogs, func(c status.Catalog) bool { return c.Name == source.Name && c.Packages == 0 })
		if source.LastSuccess.IsZero() && servesNothing {
			return fmt.Errorf("nothing is stored of source %s, which has never been synced", source.Name)
		}
		r.folder.Incomplete = fmt.Errorf("source %s is incomplete", source.Name)
		if doubt, missing := source.Doubts.Missing(); missing {
			r.folder.Incomplete = fmt.Errorf("%w, since %s", r.folder.Incomplete, doubt)
		}
	}
	return nil
}

func (r *exportRequest) fromDaemon(ctx context.Context, cfg *config.Config) (io.ReadCloser, error) {
	client, err := newClient(ctx, cmp.Or(r.server, cfg.Listen.HTTP), cfg.WebhookTokenFile)
	if err != nil {
		return nil, err
	}
	state, err := client.Status(ctx)
	if err == nil {
		err = r.checkSources(cfg, state)
	}
	if err != nil {
		return nil, err
	}
	if r.archives {
		return client.Archives(ctx, r.catalog, r.removed)
	}
	return client.FBC(ctx, r.catalog)
}

func (r *exportRequest) fromStore(core *daemon.Core, cfg *config.Config) (io.ReadCloser, error) {
	if err := r.checkSources(cfg, core.Status()); err != nil {
		return nil, err
	}
	served := core.Catalog(r.catalog)
	if served == nil && !r.removed {
		return nil, usageError{export.ErrUnknownCatalog}
	}
	reader, writer := io.Pipe()
	go func() {
		if r.archives {
			writer.CloseWithError(core.Archives(writer, r.catalog, r.removed))
		} else {
			writer.CloseWithError(export.FBC(writer, served.Snapshot))
		}
	}()
	return reader, nil
}
