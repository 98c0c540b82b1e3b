package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/maruel/natural"
	"github.com/spf13/cobra"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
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
			"With no --cluster it reads the current context.\n\n" +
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
		catalogs, err := graphsToJudgeBy(command.Context(), backend)
		if err != nil {
			return err
		}
		fleet := clusters.fleet(command.Context())
		if len(args) > 0 {
			fleet.Installs = slices.DeleteFunc(fleet.Installs, func(install cluster.Install) bool { return install.Package != args[0] })
			if len(fleet.Installs) == 0 && len(fleet.Failures) == 0 && !isKnownPackage(catalogs, args[0]) {
				return app.Usage(fmt.Errorf("no cluster and no catalog has a package %q", args[0]))
			}
		}
		report := installs.NewJudge(catalogs).Report(fleet)
		if err := printReport(output, report, func(w io.Writer) { printInstalls(w, report) }); err != nil {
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
	return app.GraphsToJudgeBy(ctx, backend)
}

// isKnownPackage keeps a mistyped name from passing for a package that nobody runs.
func isKnownPackage(catalogs []status.Graphs, name string) bool {
	return slices.ContainsFunc(catalogs, func(c status.Graphs) bool {
		return len(c.KeptOut.Absences[name]) > 0 || slices.ContainsFunc(c.Packages, func(p *catalog.Package) bool { return p.Name == name })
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

// alike is all that is printed of an install, apart from where it is. A fleet has few such kinds.
type alike struct {
	state                               installs.State
	pkg, version, catalog, reason, next string
}

func alikeOf(v installs.Verdict) alike {
	return alike{v.State, v.Package, cmp.Or(v.Version, v.Bundle), v.Catalog, v.Reason, v.Next}
}

// groupAlike puts the worst state first.
func groupAlike(verdicts []installs.Verdict) [][]installs.Verdict {
	groups := slices.Collect(maps.Values(lists.Group(verdicts, alikeOf)))
	slices.SortFunc(groups, func(x, y []installs.Verdict) int {
		a, b := alikeOf(x[0]), alikeOf(y[0])
		return cmp.Or(a.state.Compare(b.state), cmp.Compare(a.pkg, b.pkg), natural.Compare(a.version, b.version),
			cmp.Compare(a.catalog, b.catalog), cmp.Compare(a.reason, b.reason), cmp.Compare(a.next, b.next))
	})
	return groups
}

func printInstalls(w io.Writer, report installs.Report) {
	isUntroubled := func(group []installs.Verdict) bool {
		return group[0].State == installs.Behind || group[0].State == installs.Current
	}
	groups := groupAlike(report.Installs)
	for _, group := range groups {
		if !isUntroubled(group) {
			printAlike(w, group)
		}
	}
	if untroubled := lists.Filter(groups, isUntroubled); len(untroubled) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "STATE\tPACKAGE\tVERSION\tCATALOG\tWHERE\tNEXT")
		for _, group := range untroubled {
			kind := alikeOf(group[0])
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
				kind.state, redact.Line(kind.pkg), redact.Line(kind.version), redact.Line(kind.catalog), firstPlace(group), cmp.Or(kind.next, "-"))
		}
		_ = table.Flush()
		fmt.Fprintln(w)
	}
	for _, group := range groupAlike(report.NotJudged) {
		printAlike(w, group)
	}
	fmt.Fprintln(w, summaryOfInstalls(report))
}

func placeOfInstall(v installs.Verdict) string { return redact.Line(v.Cluster + "/" + v.Namespace) }

func firstPlace(group []installs.Verdict) string {
	if len(group) > 1 {
		return fmt.Sprintf("%s and %d more", placeOfInstall(group[0]), len(group)-1)
	}
	return placeOfInstall(group[0])
}

// printAlike names every place, since somebody has to go to each.
func printAlike(w io.Writer, group []installs.Verdict) {
	kind := alikeOf(group[0])
	heading := fmt.Sprintf("%s: %s %s", cmp.Or(string(kind.state), "not judged"), kind.pkg, kind.version)
	if kind.catalog != "" {
		heading += ", from " + kind.catalog
	}
	fmt.Fprintf(w, "%s\n  Where:  %s\n  Why:    %s\n", redact.Line(heading), strings.Join(lists.Map(group, placeOfInstall), ", "), kind.reason)
	if kind.next != "" {
		fmt.Fprintf(w, "  Next:   %s\n", kind.next)
	}
	fmt.Fprintln(w)
}

func summaryOfInstalls(report installs.Report) string {
	byState := lists.Group(report.Installs, func(v installs.Verdict) installs.State { return v.State })
	var counts []string
	for _, state := range installs.States() {
		if len(byState[state]) > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", len(byState[state]), state))
		}
	}
	if len(report.NotJudged) > 0 {
		counts = append(counts, fmt.Sprintf("%d not judged", len(report.NotJudged)))
	}
	text := fmt.Sprintf("%s in %s", words.Count(len(report.Installs)+len(report.NotJudged), "install"), words.Count(len(report.Clusters), "cluster"))
	if len(counts) > 0 {
		text += ": " + strings.Join(counts, ", ")
	}
	if len(report.Unreadable) > 0 {
		text += fmt.Sprintf(". %s could not be read, and may run more", words.Count(len(report.Unreadable), "other cluster"))
	}
	return text + "."
}
