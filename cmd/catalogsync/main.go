// Command catalogsync keeps operator catalogs in step with registries, and serves them to OLM.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/version"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// The rest of a memory limit is left for the program's own pages, and for the files that it reads and writes.
const heapShareOfLimit = 0.75

// errReported fails a command whose output has already said why.
var errReported = errors.New("failed")

func main() {
	os.Exit(execute())
}

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills.

	// Go does not know its container's memory limit, and would let garbage grow past it. GOMEMLIMIT wins over this.
	// Where there is no cgroup to read, there is no limit to respect.
	_, _ = memlimit.SetGoMemLimitWithOpts(memlimit.WithRatio(heapShareOfLimit))

	started := false
	root := &cobra.Command{
		Use:   "catalogsync",
		Short: "Keep operator catalogs in step with registries, and serve them to OLM",
		Long: "Keep operator catalogs in step with registries, and serve them to OLM.\n\n" +
			"The exit status is 0 for success, 1 for failure, and 2 for wrong usage or a bad config. Logs go to stderr. " +
			"A daemon that a command asks must not be of an earlier release than the command.",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
		// Cobra checks required flags only after this hook.
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
			started = err == nil
			return err
		},
	}
	root.AddCommand(runCommand(), syncCommand(), planCommand(), diffCommand(), exportCommand(), triggerCommand(), statusCommand(),
		checkCommand(), lintCommand(), doctorCommand(), explainCommand(), pendingCommand(), reviewCommand(), imagesCommand(), demoCommand(), versionCommand())
	root.AddCommand(saveCommand(), loadCommand(), importCommand(), pruneCommand(), installsCommand())

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "catalogsync:", err)
	}
	if !started {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	}
	if app.IsUsage(err) || !started {
		return exitUsage
	}
	return exitFailed
}
