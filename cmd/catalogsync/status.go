package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show a running daemon's sources and catalogs",
		Long: "Show a running daemon's sources and catalogs. The digest of a catalog that is published is that of its image.\n" +
			"Any other has a digest of its content, which is the same on replicas that agree.",
		Args: cobra.NoArgs,
	}
	server, output := addServerFlag(command), addOutputFlag(command)
	findings := command.Flags().Bool("findings", false, "list every finding")
	command.RunE = func(command *cobra.Command, _ []string) error {
		client, err := app.NewClient(command.Context(), *server, "")
		if err != nil {
			return err
		}
		state, err := client.Status(command.Context())
		if err != nil {
			return err
		}
		return printReport(output, state, withServer(*server, func(w io.Writer) { printStatus(w, state, *findings) }))
	}
	return command
}

func printStatus(w io.Writer, state status.Status, findings bool) {
	when := func(at time.Time) string {
		if at.IsZero() {
			return "-"
		}
		return words.Relative(at, time.Now())
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SOURCE\tPHASE\tLAST SUCCESS\tNEXT POLL\tERRORS\tWARNINGS\tMESSAGE")
	for _, s := range state.Sources {
		if s.Loading() {
			s.Message = "still loading: " + s.Progress.String()
		}
		errors, warnings := explain.CountFindings(state, s.Name)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n",
			s.Name, s.Phase, when(s.LastSuccess), when(s.NextPoll), errors, warnings, s.Message)
	}
	fmt.Fprintln(table, "\nCATALOG\tPACKAGES\tBUNDLES\tDIGEST\tMISSING\tWAITING\tRETAINED")
	publishings := state.Publishings()
	for _, c := range state.Catalogs {
		fmt.Fprintf(table, "%s\t%d\t%d\t%.19s\t%s\t%d\t%d\n",
			c.Name, c.Packages, c.Bundles, digestOf(c, publishings), strings.Join(c.Missing, ","), c.WaitingTotal(), c.RetainedTotal())
	}
	_ = table.Flush()

	if state.ConfigError != "" {
		fmt.Fprintln(w, "\nThe config was not reloaded:", state.ConfigError)
	}
	if len(state.RestartNeeded) > 0 {
		fmt.Fprintln(w, "\nA restart is needed for the changes to:", strings.Join(state.RestartNeeded, ", "))
	}
	for _, s := range state.Sources {
		printSigners(w, s)
		if len(s.Held) > 0 {
			fmt.Fprintf(w, "\nGone from %s, and still served:\n", s.Name)
			printHeld(w, s.Held)
			step := "run"
			if s.Paused {
				step = "take `paused` out of its config, and run"
			}
			fmt.Fprintln(w, "If that is a mistake, mend the source, and the next poll ends the hold.")
			fmt.Fprintf(w, "If it is meant, %s `catalogsync trigger %s --allow-removals`.\n", step, s.Name)
		}
	}
	for _, c := range state.Catalogs {
		if len(c.Held) > 0 {
			fmt.Fprintf(w, "\nServed by catalog %s as they were, until `catalogsync trigger %[1]s --allow-removals`:\n", c.Name)
			printHeldPackages(w, c.Held)
		}
		if c.NeedsApproval > 0 {
			bundles := words.Count(c.NeedsApproval, "bundle")
			fmt.Fprintf(w, "\nWaiting for a person in catalog %s: %s. The longest wait began %s.\n", c.Name, bundles, when(c.NeedsApprovalSince))
			fmt.Fprintf(w, "`catalogsync pending %s` lists them, and `catalogsync review` shows the risks of each.\n", c.Name)
		}
		if c.Mirror != nil {
			fmt.Fprintf(w, "\nMirrored %d of %s of %s to %s\n", c.Mirror.Copied, words.Count(c.Mirror.Images, "image"), c.Name, c.Mirror.To)
			printMirrorFailures(w, *c.Mirror, findings)
		}
		if c.AwaitsMemory {
			fmt.Fprintf(w, "\nCatalog %s lets nothing through its holds until this store has learnt what was served before; "+
				"`catalogsync pending` says why.\n", c.Name)
		}
	}
	if state.Installs != nil {
		fmt.Fprintln(w, "\n"+describeInstallStates(*state.Installs))
	}
	if state.Kubernetes != nil {
		for _, problem := range state.Kubernetes.Problems {
			fmt.Fprintln(w, "\nKubernetes:", problem)
		}
	}
	for _, p := range publishings {
		if p.Image != "" {
			fmt.Fprintf(w, "\nPublished %s as %s\n", p.Catalog, p.Image)
		}
		if p.Inline > 0 {
			fmt.Fprintf(w, "\nStill inline in %s, for lack of an image: %s\n", p.Catalog, words.Count(p.Inline, "bundle"))
		}
		if p.Error != "" {
			fmt.Fprintf(w, "\nPublishing %s failed: %s\n", p.Catalog, p.Error)
		}
	}
	list := func(name string, found []catalog.Finding) {
		if findings && len(found) > 0 {
			fmt.Fprintf(w, "\n%s:\n", name)
			printFindings(w, found)
		}
	}
	for _, s := range state.Sources {
		list(s.Name, s.Findings)
	}
	for _, c := range state.Catalogs {
		list(c.Name, c.Findings)
	}
}

func describeInstallStates(reported status.Installs) string {
	if reported.Problem != "" {
		return "Installs cannot be reported: " + redact.Line(reported.Problem)
	}
	var counts []string
	for _, state := range append(installs.States(), "unknown") {
		if count := reported.States[string(state)]; count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, state))
		}
	}
	return "Installs: " + cmp.Or(strings.Join(counts, ", "), "none")
}

// digestOf returns the digest that a user would pull, if the catalog has an image.
func digestOf(c status.Catalog, publishings []status.Publishing) string {
	published, publishes := lists.Find(publishings, func(p status.Publishing) bool { return p.Catalog == c.Name })
	if !publishes {
		return c.Digest
	}
	_, digest, _ := strings.Cut(published.Image, "@")
	return cmp.Or(digest, "-")
}

func printSigners(w io.Writer, source status.Source) {
	if len(source.Signers) > 0 {
		fmt.Fprintf(w, "\nSigners of %s:\n", source.Name)
	}
	for _, signer := range source.Signers {
		fmt.Fprintf(w, "  %s: %s\n", signer.String(), words.Count(signer.Bundles, "bundle"))
		for _, subject := range signer.Subjects {
			fmt.Fprintf(w, "    such as %s\n", redact.Line(subject))
		}
	}
}
