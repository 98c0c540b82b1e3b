package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
)

func installsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "installs [PACKAGE] [--cluster CONTEXT | --cluster NAME=DUMP]... [--server URL] [--config FILE]",
		Short: "Show which operators clusters run, and how each stands against the catalogs",
		Long: "Show which operators clusters run, under either OLM, with each one's state and next step. " +
			"The state is the first that fits of blocked, removed, stranded, deprecated, behind and current. " +
			"With no --cluster it reads the current context. With a package, it names every place that runs that.\n\n" +
			"It exits 1 if a cluster cannot be read, if an install of ours cannot be judged, or for a state that --fail-on names.",
		Example: "  catalogsync installs --config config.yaml\n  catalogsync installs kettle --cluster prod --cluster edge=dumps/edge.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	backend, output, clusters := addBackendFlags(command), addOutputFlag(command), addClusterFlags(command, "read this")
	failOn := command.Flags().StringSlice("fail-on", nil, "exit 1 if an install has one of these `states`")
	command.RunE = func(command *cobra.Command, args []string) error {
		states := lists.Map(installs.States(), func(state installs.State) string { return string(state) })
		if unknown, found := lists.Find(*failOn, func(word string) bool { return !slices.Contains(states, word) }); found {
			return app.Usage(fmt.Errorf("--fail-on: %q is none of %s", unknown, strings.Join(states, ", ")))
		}
		// The clusters are read while the store is opened.
		read := make(chan cluster.Fleet, 1)
		go func() { read <- clusters.fleet(command.Context()) }()
		catalogs, err := graphsToJudgeBy(command.Context(), backend)
		if err != nil {
			return err
		}
		fleet := <-read
		if len(args) > 0 {
			fleet.Installs = slices.DeleteFunc(fleet.Installs, func(install cluster.Install) bool { return install.Package != args[0] })
			if len(fleet.Installs) == 0 && len(fleet.Failures) == 0 && !isKnownPackage(catalogs, args[0]) {
				return app.Usage(fmt.Errorf("no cluster and no catalog has a package %q", args[0]))
			}
		}
		report := installs.NewJudge(catalogs).Report(fleet)
		if err := printReport(output, report, func(w io.Writer) { printInstalls(w, report, len(args) > 0) }); err != nil {
			return err
		}
		return installsOutcome(report, *failOn)
	}
	return command
}

func graphsToJudgeBy(ctx context.Context, flags *backendFlags) ([]status.Graphs, error) {
	target, err := flags.target()
	if err != nil {
		return nil, err
	}
	backend, err := app.Open(ctx, target, flags.logger())
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	return backend.GraphsToJudgeBy(ctx)
}

// isKnownPackage keeps a mistyped name from passing for a package that nobody runs.
func isKnownPackage(catalogs []status.Graphs, name string) bool {
	return slices.ContainsFunc(catalogs, func(c status.Graphs) bool {
		return len(c.KeptOut.Absences[name]) > 0 || c.Package(name) != nil || slices.Contains(c.Dropped, name)
	})
}

func installsOutcome(report installs.Report, failOn []string) error {
	failures := []error{report.Unreadable.Err()}
	if doubtful := lists.Filter(report.NotJudged, func(v installs.Verdict) bool { return v.InDoubt }); len(doubtful) > 0 {
		failures = append(failures, fmt.Errorf("%s from our catalogs could not be judged", words.Count(len(doubtful), "install")))
	}
	if failing := lists.Filter(report.Installs, func(v installs.Verdict) bool { return slices.Contains(failOn, string(v.State)) }); len(failing) > 0 {
		failures = append(failures, fmt.Errorf("--fail-on matches %s", words.Count(len(failing), "install")))
	}
	return errors.Join(failures...)
}
