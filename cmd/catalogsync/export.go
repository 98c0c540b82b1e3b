package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/output/export"
	"catalogsync/internal/redact"
	"catalogsync/internal/store"
	"catalogsync/internal/words"
)

type exportReport struct {
	Catalog string `json:"catalog"`
	Dir     string `json:"dir"`
	Files   int    `json:"files"`
	// Deleted counts the files of an earlier export that are gone.
	Deleted int `json:"deleted,omitempty"`
	// Kept has the files of an earlier export that a failure or a held removal left as they were.
	Kept []string `json:"kept,omitempty"`
}

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export --config FILE --catalog NAME --dir DIR",
		Short: "Write a stored catalog as a file-based catalog, or as its original archives",
		Long:  "Write a stored catalog into a folder. What an earlier export left there is removed, unless a failure or a held removal took it away, and nothing else is.",
		Args:  cobra.NoArgs,
	}
	file, output, logs := addConfigFlag(command), addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var request export.Request
	var dir, server string
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&dir, "dir", "", "the `folder` to write to")
	command.Flags().BoolVar(&request.Archives, "archives", false, "write the original archives")
	command.Flags().BoolVar(&request.Removed, "removed", false, "with --archives, include removed packages that retention still keeps")
	command.Flags().StringVar(&server, "server", "", "the `URL` of the daemon that holds the store (default: listen.http)")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("catalog"), command.MarkFlagRequired("dir")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if request.Removed && !request.Archives {
			return usageError{errors.New("--removed needs --archives")}
		}
		cfg, err := file.load()
		if err != nil {
			return err
		}
		var stream io.ReadCloser
		core, err := daemon.Open(cfg, logs.logger(), daemon.OpenOptions{Dry: true})
		if errors.Is(err, store.ErrLocked) {
			stream, err = exportFromDaemon(command.Context(), cfg, server, request)
		} else if err == nil {
			defer core.Close()
			stream, err = exportFromStore(core, request)
		}
		if err != nil {
			return fmt.Errorf("export %s: %w", request.Catalog, err)
		}
		defer stream.Close()
		result, err := export.Save(dir, request.Archives, stream)
		if err == nil {
			err = printReport(output, exportReport{request.Catalog, dir, result.Written, result.Deleted, result.Kept}, func(w io.Writer) {
				noun := "package"
				if request.Archives {
					noun = "archive"
				}
				fmt.Fprintf(w, "Wrote %s to %s.\n", words.Count(result.Written, noun), dir)
				if result.Deleted > 0 {
					fmt.Fprintf(w, "Deleted %s of an earlier export.\n", words.Count(result.Deleted, noun))
				}
				for _, name := range result.Kept {
					fmt.Fprintln(w, "  kept "+redact.Line(name))
				}
			})
		}
		if err = errors.Join(err, result.Problems); err != nil {
			return fmt.Errorf("export %s: %w", request.Catalog, err)
		}
		return nil
	}
	return command
}

func exportFromDaemon(ctx context.Context, cfg *config.Config, server string, request export.Request) (io.ReadCloser, error) {
	client, err := newClient(ctx, cmp.Or(server, cfg.Listen.HTTP), cfg.WebhookTokenFile)
	if err != nil {
		return nil, err
	}
	return client.Export(ctx, request)
}

func exportFromStore(core *daemon.Core, request export.Request) (io.ReadCloser, error) {
	if core.Catalog(request.Catalog) == nil && !request.Removed {
		return nil, usageError{export.ErrUnknownCatalog}
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(core.Export(writer, request)) }()
	return reader, nil
}
