package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/catalog"
	"catalogsync/internal/app"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/words"
)

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain CATALOG/PACKAGE[@VERSION] [--server URL] [--config FILE]",
		Short: "Say why a package or a version is or is not served, and where it upgrades to",
		Long: "Say why a package or a version is or is not served, and where the version upgrades to under each OLM. " +
			"VERSION may also be a bundle's name, and need not be in any source. It exits 0 whether or not the thing is served.",
		Args: cobra.ExactArgs(1),
	}
	backend, output := addBackendFlags(command), addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		question, err := explain.ParseQuestion(args[0])
		if err != nil {
			return app.Usage(fmt.Errorf("%q: %w", args[0], err))
		}
		answer, err := ask(command.Context(), backend, app.Backend.Explain, question)
		if err != nil {
			return err
		}
		return printReport(output, answer, func(w io.Writer) { printAnswer(w, answer, backend.asTyped()) })
	}
	return command
}

func printAnswer(w io.Writer, answer explain.Answer, backendFlags string) {
	// Names come from sources, so each line is made printable.
	line := func(indent int, format string, args ...any) {
		fmt.Fprintf(w, "%*s%s\n", indent, "", redact.Line(fmt.Sprintf(format, args...)))
	}
	subject := answer.Catalog + "/" + answer.Package
	if answer.Version != "" {
		subject += "@" + answer.Version
	}
	switch {
	case answer.Served && answer.Stage != "":
		line(0, "%s is served, from source %s through catalog %s.", subject, answer.Source, answer.Stage)
	case answer.Served:
		line(0, "%s is served, from source %s.", subject, answer.Source)
	default:
		line(0, "%s is not served.", subject)
	}
	if answer.Bundle != "" && answer.Bundle != answer.Version && !strings.HasSuffix(answer.Bundle, "v"+strings.TrimPrefix(answer.Version, "v")) {
		line(2, "That is the bundle %s.", answer.Bundle)
	}
	if caveat := answer.Caveat(); caveat != "" {
		line(2, "%s", caveat)
	}
	if answer.Included != nil {
		line(2, "%s", answer.Included.Message)
	}
	if !answer.FirstSeen.IsZero() {
		line(2, "First seen at %s.", answer.FirstSeen.Format(time.RFC3339))
	}
	if answer.Approval != nil && answer.Approval.Note != "" {
		line(2, "It is approved: %s", answer.Approval.Note)
	} else if answer.Approval != nil {
		line(2, "It is approved.")
	}
	when := func(at time.Time) string {
		return words.Relative(at, time.Now()) + ", at " + at.UTC().Format(time.RFC3339)
	}
	section := func(title string, items int) {
		if items > 0 {
			fmt.Fprintf(w, "\n%s:\n", title)
		}
	}
	section("Deprecated", len(answer.Deprecations))
	for _, deprecation := range answer.Deprecations {
		line(2, "%s: %s", explain.SubjectOf(deprecation), deprecation.Message)
	}
	// What waits is among what is kept out, but for a rebuilt bundle, whose earlier form says so here.
	section("Retained", len(answer.Retained))
	for _, group := range pending.Groups(answer.Retained) {
		line(2, "%s", retainedHeading(group))
		line(4, "%s", group.Message)
		if !group.Until.IsZero() {
			line(4, "What replaces it is due %s.", when(group.Until))
		}
	}
	section("Kept out", len(answer.KeptOut))
	for _, group := range explain.GroupCauses(answer.KeptOut) {
		cause := group[0]
		line(2, "%s", causeHeading(group))
		line(4, "%s", cause.Message)
		if !cause.Until.IsZero() {
			line(4, "It comes of age %s.", when(cause.Until))
		}
	}
	const reviewsShown = 5
	reviews := answer.WaitingForAPerson()
	section("For a person to review", len(reviews))
	for _, item := range reviews[:min(reviewsShown, len(reviews))] {
		line(2, "%s%s", pending.ReviewCommand(item.Catalog, item.Package, item.Bundle), backendFlags)
	}
	if len(reviews) > reviewsShown {
		line(2, "and %d more", len(reviews)-reviewsShown)
	}
	if answer.Version == "" {
		section("Channels", len(answer.Channels))
	} else {
		section("Upgrades", len(answer.Channels)+len(answer.LostChannels))
	}
	for _, channel := range answer.Channels {
		name := channel.Name
		if channel.Default {
			name += " (default)"
		}
		if answer.Version == "" {
			line(2, "%s: %s, with the head %s", name, words.Count(channel.Bundles, "bundle"), channel.Head)
		}
		if !channel.Concerns() {
			continue
		}
		for _, upgrade := range explain.Distinct(channel.Upgrades) {
			if upgrade.OLM == "" {
				line(2, "%s: %s", name, upgrade.Path(answer.Label()))
			} else {
				line(2, "%s, under OLM %s: %s", name, upgrade.OLM, upgrade.Path(answer.Label()))
			}
			if upgrade.Stuck != "" {
				line(4, "It is stuck: %s.", upgrade.Stuck)
			}
		}
	}
	if len(answer.LostChannels) > 0 {
		line(2, "%s: no upgrade, since the catalog has no such channel", strings.Join(answer.LostChannels, ", "))
	}
	if others := answer.OtherChannels(); answer.Version != "" && len(others) > 0 {
		line(2, "No upgrade in %s: %s", words.Count(len(others), "other channel"), strings.Join(others, ", "))
	}
	section("Findings", len(answer.Findings))
	for _, found := range answer.Findings {
		line(2, "%s %s: %s", found.Severity, found.Code, found.Message)
	}
}

// retainedHeading is for a group that has one package.
func retainedHeading(group pending.Group) string {
	heading := group.Reason
	if versions := group.Packages[0].Versions; len(versions) > 0 {
		heading = redact.FirstFew(versions) + ": " + heading
	}
	if group.RetainedBy != "" {
		heading += ", by " + group.RetainedBy
	}
	return heading
}

func causeHeading(group []catalog.Absence) string {
	cause, reason := group[0], string(group[0].Reason)
	if cause.Code != "" {
		reason += " (" + string(cause.Code) + ")"
	}
	if cause.Bundle == "" {
		return reason
	}
	var versions []string
	for _, each := range group {
		versions = append(versions, cmp.Or(each.Version, each.Bundle))
	}
	subject := redact.FirstFew(versions)
	if len(cause.Channels) > 0 {
		subject += ", from " + strings.Join(cause.Channels, ", ")
	}
	if cause.ServedElsewhere {
		subject += " only"
	}
	return subject + ": " + reason
}
