package main

import (
	"fmt"
	"io"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
)

// outline writes headings and nested lists, for a terminal or as Markdown. All text that is not our own must pass through quote.
type outline struct {
	w        io.Writer
	markdown bool
	begun    bool
}

func newOutline(w io.Writer, output *choice) *outline {
	return &outline{w: w, markdown: output.value == "markdown"}
}

// quote makes text printable. In Markdown it is a code span, since escaped text would still be searched for links and mentions.
func (o *outline) quote(text string) string {
	text = redact.Line(text)
	if !o.markdown || text == "" {
		return text
	}
	fence := fenceFor(text, "`")
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns a run of backticks that the text does not have.
func fenceFor(text, shortest string) string {
	fence := shortest
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

// verbatim writes whole lines, which must be printable, as they are.
func (o *outline) verbatim(language, lines string) {
	if o.markdown {
		fence := fenceFor(lines, "```")
		o.paragraph(fence + language + "\n" + lines + fence)
	} else {
		fmt.Fprint(o.w, lines)
	}
}

// block is verbatim, set apart from what came before.
func (o *outline) block(language, lines string) {
	if o.markdown {
		o.verbatim(language, lines)
	} else {
		o.paragraph(strings.TrimSuffix(lines, "\n"))
	}
}

func (o *outline) paragraph(text string) {
	if o.begun {
		fmt.Fprintln(o.w)
	}
	o.begun = true
	fmt.Fprintln(o.w, text)
}

func (o *outline) heading(text string) {
	if o.markdown {
		o.paragraph("### " + text + "\n")
	} else {
		o.paragraph(text + ":")
	}
}

func (o *outline) item(depth int, format string, args ...any) {
	bullet := "  "
	if o.markdown {
		bullet = "- "
	}
	fmt.Fprintln(o.w, strings.Repeat("  ", depth)+bullet+fmt.Sprintf(format, args...))
}

func (o *outline) finding(found catalog.Finding) {
	o.item(0, "%s: %s [%s]", o.quote(string(found.Severity)), o.quote(found.Message), o.quote(string(found.Code)))
}
