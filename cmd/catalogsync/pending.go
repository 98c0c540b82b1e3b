package main

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/curate"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/words"
)

// Without --all, each list of a catalog has this many causes, and each cause this many packages.
const causesListed, packagesListed = 20, 10

func pendingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pending [CATALOG]",
		Short: "Show what is waiting, why and until when, and what is retained",
		Long:  `Show what is waiting, why and until when, and what is retained meanwhile. It exits 0 even if something waits.`,
		Args:  cobra.MaximumNArgs(1),
	}
	backend, output := addBackendFlags(command), addOutputFlag(command, "markdown")
	all := command.Flags().Bool("all", false, "list every package and version, however many")
	approvals := command.Flags().Bool("approvals", false, "print the entries that approve all that needs a person")
	command.RunE = func(command *cobra.Command, args []string) error {
		report, err := ask(command.Context(), backend, app.Backend.Pending, strings.Join(args, ""))
		if err != nil {
			return err
		}
		text := func(w io.Writer) {
			if *approvals {
				newOutline(w, output).verbatim("yaml", approvalEntries(report))
			} else {
				(&pendingPrinter{outline: newOutline(w, output), all: *all, backendFlags: backend.asTyped()}).print(report)
			}
		}
		return printReport(output, report, withServer(backend.server, withConfig(backend.config, text)))
	}
	return command
}

type pendingPrinter struct {
	*outline
	all          bool
	backendFlags string
	// counted is set once something has been counted and not listed.
	counted bool
}

func (p *pendingPrinter) print(report pending.Report) {
	if len(report.Findings) > 0 {
		p.heading("Findings")
	}
	for _, found := range report.Findings {
		p.finding(found.Finding)
	}
	p.list("Waiting", report.Waiting)
	p.list("Retained", report.Retained)
	if len(report.Waiting)+len(report.Retained) == 0 {
		p.paragraph("Nothing is waiting, and nothing is retained.")
	} else if p.counted {
		p.paragraph("Add --all to list what is only counted here.")
	}
	if waiting := report.WaitingForAPerson(); len(waiting) > 0 {
		last := waiting[len(waiting)-1]
		p.paragraph("To see the risks of a bundle that waits for a person, and the entry that approves it:")
		p.verbatim("sh", "  "+pending.ReviewCommand(last.Catalog, last.Package, last.Bundle)+p.backendFlags+"\n")
	}
	if len(report.Approvals) > 1 || len(report.Approvals) > len(report.WaitingForAPerson()) {
		p.paragraph("Add --approvals to print the entries for " + words.Count(len(report.Approvals), "bundle") + ", which is all that needs a person.")
	}
}

// approvalEntries returns YAML with no key of its own, so that it can also be added to an `approved` that has entries.
func approvalEntries(report pending.Report) string {
	var lines strings.Builder
	comment := func(text string) { lines.WriteString(pending.EntryIndent + "# " + redact.Line(text) + "\n") }
	for i, each := range report.Approvals {
		if i == 0 || each.Catalog != report.Approvals[i-1].Catalog {
			comment("For `approved` of catalog " + each.Catalog)
		}
		switch {
		case each.Content == "":
			comment(each.Bundle + " has no entry yet, since the tag of its image cannot be read")
		case each.Served:
			lines.WriteString(pending.Entry(each.Approval) + " # served only because it was before\n")
		default:
			lines.WriteString(pending.Entry(each.Approval) + "\n")
		}
	}
	undecided := report.Only(func(item pending.Item) bool { return item.Reason == string(curate.Unapproved) && !item.NeedsApproval }).Waiting
	if len(undecided) > 0 {
		comment("Not listed: " + words.Count(len(undecided), "bundle") + " for which a review, or an earlier version's approval, is awaited")
	} else if len(report.Approvals) == 0 {
		comment("Nothing needs an approval")
	}
	return lines.String()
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
	if group.NeedsApproval {
		heading += ", for a person"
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
