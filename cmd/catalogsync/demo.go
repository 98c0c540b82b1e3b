package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"catalogsync/internal/demo"
)

func demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run the daemon against embedded registries of sample operators",
		Long: "Run the daemon against embedded registries of sample operators, with a mirror and an upgrade that waits for your approval.\n" +
			"It prints the steps to try, uses loopback only, and keeps nothing.",
		Args: cobra.NoArgs,
	}
	logger := addLogFlags(command, slog.LevelInfo)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return demo.Run(command.Context(), os.Stdout, logger())
	}
	return command
}
