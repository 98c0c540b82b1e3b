package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/internal/daemon"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/status"
	"catalogsync/internal/store"
	"catalogsync/internal/words"
)

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain CATALOG/PACKAGE[@VERSION] [--server URL] [--config FILE]",
		Short: "Say why a package or a version is or is not served, and where it upgrades to",
		Args:  cobra.ExactArgs(1),
	}
	output, logs := addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	var server string
	var file configFlag
	command.Flags().StringVar(&server, "server", "", "ask the daemon at this `URL` (default "+defaultServer+")")
	command.Flags().StringVarP(&file.path, "config", "c", "", "ask this config `file`'s store, or the daemon that holds it")
	command.RunE = func(command *cobra.Command, args []string) error {
		question, err := explain.ParseQuestion(args[0])
		if err != nil {
			return usageError{fmt.Errorf("%q: %w", args[0], err)}
		}
		var answer explain.Answer
		if file.path == "" {
			answer, err = daemonClient{Server: cmp.Or(server, defaultServer)}.Explain(command.Context(), question)
		} else {
			answer, err = explainFromStore(command.Context(), file, server, question, logs.logger())
		}
		if err != nil {
			return err
		}
		return printReport(output, answer, func(w io.Writer) { printAnswer(w, answer) })
	}
	return command
}

func explainFromStore(ctx context.Context, file configFlag, server string, question explain.Question, log *slog.Logger) (explain.Answer, error) {
	cfg, err := file.load()
	if err != nil {
		return explain.Answer{}, err
	}
	core, err := daemon.Open(cfg, log, daemon.OpenOptions{Dry: true, Lifetime: ctx})
	if errors.Is(err, store.ErrLocked) {
		return daemonClient{Server: cmp.Or(server, cfg.Listen.HTTP)}.Explain(ctx, question)
	} else if err != nil {
		return explain.Answer{}, err
	}
	defer core.Close()
	answer, err := core.Explain(question)
	if err != nil {
		return answer, unknownCatalog(question.Catalog, core.Status())
	}
	return answer, nil
}

// Explain asks the daemon about a package or a version.
func (c daemonClient) Explain(ctx context.Context, question explain.Question) (explain.Answer, error) {
	query := url.Values{"catalog": {question.Catalog}, "package": {question.Package}, "version": {question.Version}}
	answer, err := getJSON[explain.Answer](ctx, c, "/api/v1/explain?"+query.Encode())
	if refused, ok := errors.AsType[daemonError](err); !ok || refused.code != http.StatusNotFound {
		return answer, err
	}
	state, err := c.Status(ctx)
	if err != nil {
		return answer, err
	}
	return answer, unknownCatalog(question.Catalog, state)
}

func unknownCatalog(name string, state status.Status) error {
	var names []string
	for _, served := range state.Catalogs {
		names = append(names, served.Name)
	}
	return usageError{fmt.Errorf("%w: %q; there are: %s", explain.ErrUnknownCatalog, name, redact.Line(strings.Join(names, ", ")))}
}

func printAnswer(w io.Writer, answer explain.Answer) {
	// Names come from sources, so each line is made printable.
	line := func(indent int, format string, args ...any) {
		fmt.Fprintf(w, "%*s%s\n", indent, "", redact.Line(fmt.Sprintf(format, args...)))
	}
	subject := answer.Catalog + "/" + answer.Package
	if answer.Version != "" {
		subject += "@" + answer.Version
	}
	if answer.Served {
		line(0, "%s is served, from source %s.", subject, answer.Source)
	} else {
		line(0, "%s is not served.", subject)
	}
	if answer.Bundle != "" && answer.Bundle != answer.Version && !strings.HasSuffix(answer.Bundle, "v"+strings.TrimPrefix(answer.Version, "v")) {
		line(2, "That is the bundle %s.", answer.Bundle)
	}
	if answer.Included != nil {
		line(2, "%s", answer.Included.Message)
	}
	if !answer.FirstSeen.IsZero() {
		line(2, "First seen at %s.", answer.FirstSeen.Format(time.RFC3339))
	}
	section := func(title string, items int) {
		if items > 0 {
			fmt.Fprintf(w, "\n%s:\n", title)
		}
	}
	section("Kept out", len(answer.KeptOut))
	for _, group := range explain.GroupCauses(answer.KeptOut) {
		cause := group[0]
		line(2, "%s", causeHeading(group))
		line(4, "%s", cause.Message)
		if !cause.Until.IsZero() {
			line(4, "It comes of age %s.", words.Relative(cause.Until, time.Now()))
		}
	}
	if answer.Version == "" {
		section("Channels", len(answer.Channels))
	} else {
		section("Upgrades", len(answer.Channels))
	}
	for _, channel := range answer.Channels {
		name := channel.Name
		if channel.Default {
			name += " (default)"
		}
		if answer.Version == "" {
			line(2, "%s: %s, with the head %s", name, words.Count(channel.Bundles, "bundle"), channel.Head)
		}
		for _, upgrade := range explain.Distinct(channel.Upgrades) {
			if upgrade.OLM == "" {
				line(2, "%s: %s", name, upgrade.Path(answer.Version))
			} else {
				line(2, "%s, under OLM %s: %s", name, upgrade.OLM, upgrade.Path(answer.Version))
			}
			if upgrade.Stuck != "" && channel.Concerns() {
				line(4, "It is stuck: %s.", upgrade.Stuck)
			}
		}
	}
	section("Findings", len(answer.Findings))
	for _, found := range answer.Findings {
		line(2, "%s %s: %s", found.Severity, found.Code, found.Message)
	}
}

func causeHeading(group []explain.Cause) string {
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
