package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"catalogsync/internal/version"
)

type versionReport struct {
	Version string `json:"version"`
	Go      string `json:"go"`
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Show the version", Args: cobra.NoArgs}
	output := addOutputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		report := versionReport{version.String(), runtime.Version()}
		return printReport(output, report, func(w io.Writer) { fmt.Fprintf(w, "catalogsync %s (%s)\n", report.Version, report.Go) })
	}
	return command
}
