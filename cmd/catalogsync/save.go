package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"catalogsync/internal/app"
	"catalogsync/internal/imageref"
	"catalogsync/internal/limit"
	"catalogsync/internal/output/airgap"
	"catalogsync/internal/words"
)

const smallestFileSize limit.Bytes = 64 << 10

func saveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "save --config FILE --catalog NAME --dir DIR",
		Short: "Write a catalog and its images to a folder, to carry across an air gap",
		Long: `Write a catalog and its images to a folder as an OCI image layout, to carry across an air gap.
It replaces an earlier save in that folder, and refuses a catalog that is empty or may be incomplete.`,
		Args: cobra.NoArgs,
	}
	file, output, logger := addConfigFlag(command), addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var options airgap.SaveOptions
	var since, server, fileSize string
	command.Flags().StringVar(&options.Catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&options.Dir, "dir", "", "the `folder` to write to")
	command.Flags().StringVar(&since, "since", "", "leave out what the `receipt` of a load has")
	command.Flags().StringVar(&fileSize, "max-file-size", "", "split files that are larger than this `size`, such as 4GB")
	command.Flags().StringVar(&options.BaseImage, "base-image", "", "the opm `image` that lets the catalog run as a CatalogSource (default: publish.baseImage)")
	command.Flags().StringVar(&server, "server", "", "the `URL` of the daemon that holds the store (default: listen.http)")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("catalog"), command.MarkFlagRequired("dir")))
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if command.Flags().Changed("max-file-size") && (options.FileSize.UnmarshalText([]byte(fileSize)) != nil || options.FileSize < smallestFileSize) {
			return app.Usage(fmt.Errorf("--max-file-size: write it like 4GB, and allow at least %s", smallestFileSize))
		}
		if options.BaseImage != "" && !imageref.HasHost(options.BaseImage) {
			return app.Usage(errors.New("--base-image: write it like quay.io/operator-framework/opm:latest"))
		}
		if command.Flags().Changed("since") {
			if options.Since, err = airgap.ReadReceipt(since); err != nil {
				return app.Usage(fmt.Errorf("--since: %w", err))
			}
		}
		if options.Config, err = loadConfig(*file); err != nil {
			return err
		}
		target := app.Target{Config: options.Config, Server: server, TokenFile: options.Config.WebhookTokenFile}
		saved, err := save(command.Context(), target, options, logger())
		if err != nil {
			return fmt.Errorf("save %s: %w", options.Catalog, err)
		}
		printWarnings(saved.Warnings)
		return printReport(output, saved, func(w io.Writer) { printSaved(w, saved) })
	}
	return command
}

func save(ctx context.Context, target app.Target, options airgap.SaveOptions, log *slog.Logger) (*airgap.Saved, error) {
	cargo, err := app.ReadCargo(ctx, target, options.Catalog, log)
	if err != nil {
		return nil, err
	}
	var finish func()
	options.Progress, finish = copyProgress()
	defer finish()
	return airgap.Save(ctx, cargo, options)
}

func printSaved(w io.Writer, saved *airgap.Saved) {
	fmt.Fprintf(w, "Saved %s and %s to %s.\n", saved.Catalog, words.Count(saved.Images-saved.InBase, "image"), saved.Dir)
	if saved.InBase > 0 {
		fmt.Fprintf(w, "Left out %s that the receipt has.\n", words.Count(saved.InBase, "image"))
	}
	if !saved.Runnable {
		fmt.Fprintln(w, "The catalog's image has no opm, so its CatalogSource needs OLM 0.33. For an earlier OLM, save it with --base-image.")
	}
}

// copyProgress draws a bar only on a terminal.
func copyProgress() (progress airgap.Progress, finish func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	const redrawEvery = 100 * time.Millisecond
	bar := progressbar.NewOptions(1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(redrawEvery))
	return func(step string, done, total int, bytes int64) {
		// The extra step keeps the bar from finishing while more is to come.
		bar.ChangeMax(total + 1)
		bar.Describe(fmt.Sprintf("%s, %d of %d images, %s", step, done, total, limit.Bytes(bytes)))
		_ = bar.Set(done)
	}, func() { _ = bar.Finish() }
}
