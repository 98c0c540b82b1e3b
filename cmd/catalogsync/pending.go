package main

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/words"
)

// Without --all, each list of a catalog has this many causes, and each cause this many packages.
const causesListed, packagesListed = 20, 10

func pendingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pending [CATALOG] [--server URL] [--config FILE]",
		Short: "Show what is waiting, why and until when, and what is retained",
		Args:  cobra.MaximumNArgs(1),
	}
	backend, output := addBackendFlags(command), addOutputFlag(command, "markdown")
	all := command.Flags().Bool("all", false, "list every package and version, and count none")
	command.RunE = func(command *cobra.Command, args []string) error {
		report, err := ask(command.Context(), backend, app.Backend.Pending, strings.Join(args, ""))
		if err != nil {
			return err
		}
		return printReport(output, report, func(w io.Writer) { (&pendingPrinter{outline: newOutline(w, output), all: *all}).print(report) })
	}
	return command
}

type pendingPrinter struct {
	*outline
	all bool
	// counted is set once something has been counted and not listed.
	counted bool
}

func (p *pendingPrinter) print(report pending.Report) {
	if len(report.Findings) > 0 {
		p.heading("Findings")
	}
	for _, found := range report.Findings {
		p.item(0, "%s: %s [%s]", p.quote(string(found.Severity)), p.quote(found.Message), p.quote(string(found.Code)))
	}
	p.list("Waiting", report.Waiting)
	p.list("Retained", report.Retained)
	if len(report.Waiting)+len(report.Retained) == 0 {
		p.paragraph("Nothing is waiting, and nothing is retained.")
	} else if p.counted {
		p.paragraph("Add --all to list what is only counted here.")
	}
}

func (p *pendingPrinter) list(title string, items []pending.Item) {
	for rest := pending.Groups(items); len(rest) > 0; {
		name := rest[0].Catalog
		end := slices.IndexFunc(rest, func(group pending.Group) bool { return group.Catalog != name })
		if end < 0 {
			end = len(rest)
		}
		p.heading(title + " in " + p.quote(name))
		listed := p.room(end, causesListed)
		for _, group := range rest[:listed] {
			p.group(group)
		}
		if listed < end {
			p.item(0, "and more, for %s", words.Count(end-listed, "other cause"))
		}
		rest = rest[end:]
	}
}

func (p *pendingPrinter) group(group pending.Group) {
	heading := group.Size()
	if group.RetainedBy != "" {
		heading += ", by " + p.quote(group.RetainedBy)
	}
	if !group.Until.IsZero() {
		heading += ", due " + words.Relative(group.Until, time.Now())
	}
	p.item(0, "%s [%s]: %s", heading, p.quote(group.Reason), p.quote(group.Message))
	listed := p.room(len(group.Packages), packagesListed)
	for _, pkg := range group.Packages[:listed] {
		p.item(1, "%s", p.quote(pkg.Name)+p.versions(pkg.Versions))
	}
	if rest := len(group.Packages) - listed; rest > 0 {
		p.item(1, "and %s", words.Count(rest, "more package"))
	}
}

// versions quotes each version alone, since a quotation is bounded in length.
func (p *pendingPrinter) versions(versions []string) string {
	var quoted []string
	for _, version := range versions {
		quoted = append(quoted, p.quote(version))
	}
	text := strings.Join(quoted, ", ")
	if brief := redact.FirstFew(quoted); !p.all && brief != text {
		p.counted, text = true, brief
	}
	if text == "" {
		return ""
	}
	return " " + text
}

// room returns how many of some items are to be listed.
func (p *pendingPrinter) room(items, bound int) int {
	if p.all || items <= bound {
		return items
	}
	p.counted = true
	return bound
}
