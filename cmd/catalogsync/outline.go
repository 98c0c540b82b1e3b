package main

import (
	"fmt"
	"io"
	"strings"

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
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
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
