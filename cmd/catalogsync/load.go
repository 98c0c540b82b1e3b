package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/imageref"
	"catalogsync/internal/output/airgap"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/words"
)

func loadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "load --dir DIR --to PREFIX",
		Short: "Check a folder that save has written, and push its images and its catalog",
		Long: `Check a folder that save has written, and push its images and then its catalog. It needs no config.
Run only one load or prune at a time under a prefix.`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(command)
	var options airgap.LoadOptions
	var receipt string
	command.Flags().StringVar(&options.Dir, "dir", "", "the `folder` to read")
	command.Flags().StringVar(&options.To, "to", "", "the `prefix` to push under, such as mirror.example.com/olm")
	command.Flags().StringVar(&receipt, "receipt", "", "write what the registry holds to this `file`, for save --since and prune")
	command.Flags().IntVar(&options.MaxPathDepth, "max-path-depth", 0, "how many path segments a repository may have, for a registry that limits that")
	command.Flags().BoolVar(&options.Force, "force", false, "replace a catalog that is newer than the folder, or that no load pushed")
	files := addClusterFilesFlags(command)
	addRegistryFlags(command, &options.Insecure, &options.CAFile, &options.Token)
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("dir"), command.MarkFlagRequired("to")))
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := checkLoadOptions(options); err != nil {
			return app.Usage(err)
		}
		if err := files.check(); err != nil {
			return err
		}
		var finish func()
		options.Progress, finish = copyProgress()
		loaded, err := airgap.Load(command.Context(), options)
		finish()
		if err != nil {
			return fmt.Errorf("load %s: %w", options.Dir, err)
		}
		if receipt != "" {
			if err := loaded.Receipt.WriteFile(receipt); err != nil {
				return fmt.Errorf("%s is loaded, but its receipt was not written, so run this again: %w", loaded.CatalogImage.Reference, err)
			}
		}
		var written mirror.Output
		if files.dir != "" {
			if written, err = files.write(loaded.Report); err != nil {
				return fmt.Errorf("%s is loaded, but the cluster's files were not written: %w", loaded.CatalogImage.Reference, err)
			}
			printWarnings(written.Warnings)
		}
		return printReport(output, loaded, func(w io.Writer) {
			fmt.Fprintf(w, "Loaded %s, with %s.\n", loaded.CatalogImage.Reference, words.Count(len(loaded.Images), "image"))
			fmt.Fprintf(w, "%s", written.Data)
		})
	}
	return command
}

func checkLoadOptions(options airgap.LoadOptions) error {
	if options.To == "" {
		return errors.New("--to is empty")
	} else if err := (mirror.Request{To: options.To}).Check(); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	least := strings.Count(imageref.TrimPrefix(options.To), "/") + 2
	if options.MaxPathDepth != 0 && options.MaxPathDepth < least {
		return fmt.Errorf("--max-path-depth must be at least %d, since it counts the path of --to and catalogs/NAME", least)
	}
	return nil
}
