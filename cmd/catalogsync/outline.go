package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

// GitHub takes 65,536 characters in a comment. The rest is for the lines that are never left out, and for what a pipeline adds.
const commentSize = 56_000

// outline writes headings and nested lists, for a terminal or as Markdown. All text that is not our own must pass through quote.
type outline struct {
	w        *countingWriter
	markdown bool
	begun    bool
}

func newOutline(w io.Writer, output *choice) *outline {
	return &outline{w: &countingWriter{Writer: w}, markdown: output.value == "markdown"}
}

type countingWriter struct {
	io.Writer
	written int
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.written += len(data)
	return w.Writer.Write(data)
}

// fitting returns how many of some lines fit into one of so many equal shares of what is left of a comment. In a terminal, all do.
func (o *outline) fitting(lines []string, shares int) int {
	room := (commentSize - o.w.written) / shares
	for i, line := range lines {
		if room -= len("- \n") + len(line); room < 0 && o.markdown {
			return i
		}
	}
	return len(lines)
}

// list writes some items under a heading, unless there are none. In a comment it leaves half of the room to what follows.
func (o *outline) list(title string, items []string) {
	if len(items) == 0 {
		return
	}
	o.heading(title)
	listed := o.fitting(items, 2)
	for _, item := range items[:listed] {
		o.item(0, "%s", item)
	}
	if listed < len(items) {
		o.item(0, "and %d more, which -o json lists", len(items)-listed)
	}
}

// blocks writes each text as a block. In a comment they share the room that is left.
func (o *outline) blocks(texts ...string) {
	leftOut := 0
	for i, text := range texts {
		lines := slices.Collect(strings.Lines(text))
		listed := o.fitting(lines, len(texts)-i)
		if listed > 0 {
			o.block("text", strings.Join(lines[:listed], ""))
		}
		leftOut += len(lines) - listed
	}
	if leftOut > 0 {
		o.paragraph("To fit a comment, this leaves out " + words.Count(leftOut, "line") + ". The same command without `-o markdown` prints all.")
	}
}

// alarm returns an item for a risk. where may be empty.
func (o *outline) alarm(where, message, code string) string {
	if where != "" {
		where = o.quote(where) + ": "
	}
	return fmt.Sprintf("! %s%s [%s]", where, o.quote(message), o.quote(code))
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

func (o *outline) finding(found catalog.Finding) { o.item(0, "%s", o.describe(found)) }

func (o *outline) describe(found catalog.Finding) string {
	return fmt.Sprintf("%s: %s [%s]", o.quote(string(found.Severity)), o.quote(found.Message), o.quote(string(found.Code)))
}
