package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
)

func triggerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "trigger SOURCE|CATALOG",
		Short: "Have a running daemon poll now, and compare every digest",
		Long: `Have a running daemon poll a source now, compare every digest, and push again what its registries have lost.
For a derived catalog, it polls the sources behind it.

--allow-removals covers all that those sources and their catalogs hold at that moment, so look at status first.`,
		Args: cobra.ExactArgs(1),
	}
	server := addServerFlag(command)
	tokenFile := command.Flags().String("token-file", "", "the `file` with the webhook token, if the daemon has one")
	allowRemovals := command.Flags().Bool("allow-removals", false, "let held removals through, once")
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := app.NewClient(command.Context(), *server, *tokenFile)
		if err != nil {
			return err
		}
		if err := client.Trigger(command.Context(), args[0], *allowRemovals); err != nil {
			return fmt.Errorf("trigger %s: %w", args[0], err)
		}
		// A paused source takes a permission to remove, and is not polled.
		withServer(*server, func(w io.Writer) { fmt.Fprintf(w, "Triggered %s; `catalogsync status` shows the result.\n", args[0]) })(os.Stdout)
		return nil
	}
	return command
}
