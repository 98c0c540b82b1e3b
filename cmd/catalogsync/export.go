package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/output/export"
	"catalogsync/internal/redact"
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
		Long: `Write a stored catalog to a folder, as DIR/PACKAGE/catalogsync.json. Files of an earlier export that the catalog
no longer has are deleted, and nothing else is. What a failure or a held removal took away is kept, and the command
then exits 1.`,
		Args: cobra.NoArgs,
	}
	file, output, logger := addConfigFlag(command), addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var request export.Request
	var dir, server string
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&dir, "dir", "", "the `folder` to write to")
	command.Flags().BoolVar(&request.Archives, "archives", false, "write the original downloads, as DIR/REPOSITORY@RELEASE.tar.gz")
	command.Flags().BoolVar(&request.Removed, "removed", false, "with --archives, include removed packages that retention still keeps")
	command.Flags().StringVar(&server, "server", "", "the `URL` of the daemon that holds the store (default: listen.http)")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("catalog"), command.MarkFlagRequired("dir")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if request.Removed && !request.Archives {
			return app.Usage(errors.New("--removed needs --archives"))
		}
		cfg, err := loadConfig(*file)
		if err != nil {
			return err
		}
		backend, err := app.Open(command.Context(), app.Target{Config: cfg, Server: server, TokenFile: cfg.WebhookTokenFile}, logger())
		if err == nil {
			defer backend.Close()
			err = saveExport(command.Context(), backend, request, dir, output)
		}
		if err != nil {
			return fmt.Errorf("export %s: %w", request.Catalog, err)
		}
		return nil
	}
	return command
}

func saveExport(ctx context.Context, backend app.Backend, request export.Request, dir string, output *choice) error {
	stream, err := backend.Export(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	result, err := export.Save(dir, request.Archives, stream)
	if err == nil {
		report := exportReport{request.Catalog, dir, result.Written, result.Deleted, result.Kept}
		err = printReport(output, report, func(w io.Writer) { report.print(w, request.Archives) })
	}
	return errors.Join(err, result.Problems)
}

func (r exportReport) print(w io.Writer, archives bool) {
	noun := "package"
	if archives {
		noun = "archive"
	}
	fmt.Fprintf(w, "Wrote %s to %s.\n", words.Count(r.Files, noun), r.Dir)
	if r.Deleted > 0 {
		fmt.Fprintf(w, "Deleted %s of an earlier export.\n", words.Count(r.Deleted, noun))
	}
	for _, name := range r.Kept {
		fmt.Fprintln(w, "  kept "+redact.Line(name))
	}
}
