package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/words"
)

func reviewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "review CATALOG/PACKAGE@VERSION",
		Short: "Show the risks of an upgrade, and the entry that approves it",
		Long: `Show the risks of an upgrade, and the entry that approves it. The version may be served, waiting or kept out.
It exits 0 even if there are risks, and 1 if a bundle cannot be fetched or read.`,
		Args: cobra.ExactArgs(1),
	}
	backend, output := addBackendFlags(command), addOutputFlag(command, "markdown")
	from := command.Flags().String("from", "", "compare with this `version`, or with \""+upgrade.FromNothing+"\" for all that a first install is given")
	command.Flags().StringVar(&backend.tokenFile, "token-file", "", "the `file` with the webhook token, which a daemon needs to fetch a bundle")
	command.RunE = func(command *cobra.Command, args []string) error {
		question, err := explain.ParseQuestion(args[0])
		if err != nil || question.Version == "" {
			return app.Usage(fmt.Errorf("%q: write it as CATALOG/PACKAGE@VERSION", args[0]))
		}
		report, err := ask(command.Context(), backend, app.Backend.Review, upgrade.Question{Question: question, From: *from})
		if err != nil {
			return err
		}
		return printReport(output, report, func(w io.Writer) { reviewPrinter{newOutline(w, output), report}.print() })
	}
	return command
}

type reviewPrinter struct {
	*outline
	upgrade.Review
}

func (p reviewPrinter) print() {
	p.standing()
	p.risks()
	if len(p.Changes) > 0 {
		p.heading("Changes")
	}
	for _, change := range p.Changes {
		p.item(0, "%s", p.quote(change.Message))
	}
	switch {
	case p.Approved:
		p.paragraph("It is approved in catalog " + p.quote(p.ApproveIn) + ", by this entry:")
	case p.ApproveIn == "":
		p.paragraph("To approve it in a derived catalog, add this under its `approved`:")
	default:
		p.paragraph("To approve it, add this under `approved` of catalog " + p.quote(p.ApproveIn) + ":")
	}
	p.verbatim("yaml", pending.Entry(p.Approval)+"\n")
}

// standing says what the catalog does with the bundle, where that comes from, and what it is compared with.
func (p reviewPrinter) standing() {
	state := p.State.InWords()
	if p.State == upgrade.Waiting && p.NeedsApproval {
		state += " for a person"
	} else if !p.Until.IsZero() {
		state += ", and due " + words.Relative(p.Until, time.Now())
	}
	if p.Rebuilt {
		state = "rebuilt, and its new form is " + state
	}
	p.heading(fmt.Sprintf("%s in catalog %s is %s", p.quote(p.Bundle), p.quote(p.Catalog), state))
	for _, reason := range p.Reasons {
		p.item(0, "%s", p.quote(reason))
	}
	if p.State != upgrade.Waiting && p.NeedsApproval {
		p.item(0, "It is served only because it was before. A new store would hold it back.")
	}
	if provider := p.Profile.Maker.Provider; provider != "" {
		p.item(0, "It comes from source %s, and names %s as its provider.", p.quote(p.Source), p.quote(provider))
	} else {
		p.item(0, "It comes from source %s.", p.quote(p.Source))
	}
	if len(p.SignedBy) > 0 {
		p.item(0, "%s.", p.quote(p.Signature()))
	} else {
		p.item(0, "%s.", p.Signature())
	}
	for _, baseline := range p.Against {
		p.item(0, "It is compared with %s, %s.", p.quote(baseline.Bundle), baseline.Role.InWords())
	}
	if p.LacksApprovedBase() {
		p.item(0, "That version is not approved either. `--from none` lists all that an approval would let in.")
	}
	if len(p.Against) == 0 {
		p.item(0, "It is compared with nothing, so the risks are those of a first install.")
	}
}

// risks lists every detail, since a person is about to vouch for them all.
func (p reviewPrinter) risks() {
	if len(p.Risks) == 0 {
		p.paragraph("No risks were found.")
		return
	}
	p.heading("Risks")
	for _, risk := range p.Risks {
		label := p.quote(string(risk.Code))
		if risk.Grave {
			label += ", grave"
		}
		if len(p.Against) > 1 {
			label += ", against " + p.quote(risk.Against)
		}
		p.item(0, "[%s] %s", label, p.quote(risk.Headline()))
		for _, item := range risk.Details {
			p.item(1, "%s", p.quote(item))
		}
	}
}
