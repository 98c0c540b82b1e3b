package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/daemon"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Run the daemon",
		Long:  "Poll the sources and serve their catalogs until SIGTERM. The config is reloaded when it changes, and on SIGHUP.",
		Args:  cobra.NoArgs,
	}
	file, logger := addConfigFlag(command), addLogFlags(command, slog.LevelInfo)
	command.RunE = func(command *cobra.Command, _ []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		watcher := config.NewWatcher(*file)
		cfg, err := loadConfig(*file)
		if err != nil {
			return err
		}
		return daemon.Run(command.Context(), daemon.Options{Config: cfg, Watcher: watcher, Reload: hangups, Log: logger()})
	}
	return command
}
