package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"catalogsync/internal/app"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ocmirror"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Print the config for an oc-mirror ImageSetConfiguration",
		Long: `Print the config for an oc-mirror ImageSetConfiguration, v2alpha1 or v1alpha2. It uses no network.
What a config cannot express gets a note.`,
		Args: cobra.ExactArgs(1),
	}
	to := command.Flags().String("to", "", "the `registry` to mirror and publish to, with any path, as oc-mirror was given it")
	command.RunE = func(_ *cobra.Command, args []string) error {
		prefix := strings.TrimPrefix(*to, "docker://")
		if command.Flags().Changed("to") && !imageref.IsPrefix(prefix) {
			return app.Usage(errors.New("write --to like mirror.example.com or mirror.example.com/olm, with no tag"))
		}
		file, err := os.Open(args[0])
		if err != nil {
			return app.Usage(err)
		}
		defer file.Close()
		imported, err := ocmirror.Import(file, prefix)
		if err != nil {
			return app.Usage(fmt.Errorf("%s: %w", args[0], err))
		}
		// On a terminal, the config's own comments show the notes.
		if !term.IsTerminal(int(os.Stdout.Fd())) {
			for _, note := range imported.Notes {
				fmt.Fprintln(os.Stderr, "note:", note)
			}
		}
		_, err = os.Stdout.Write(imported.Config)
		return err
	}
	return command
}
