package fbc

import (
	"bytes"
	"regexp"
)

// An outline is as much of a document as says what it is and whose. It lets a blob that is past a limit harm only its own package.
const (
	maxOutline       = 64 << 10
	maxOutlinedValue = 1 << 10
)

// jsonOutline takes a JSON object byte by byte, and keeps its top level with long text and nested values emptied.
// The library cannot do this, since it holds each token whole, and one string may be all of a blob's size.
type jsonOutline struct {
	text              []byte
	depth             int
	inString, escaped bool
	// stringStart is where in text the content of the last string starts.
	stringStart int
	// isClosed is set once the object has ended.
	isClosed bool
}

// take returns how many of the bytes belong to the object.
func (o *jsonOutline) take(data []byte) int {
	for i, b := range data {
		if o.inString {
			o.takeInString(b)
		} else {
			o.takeOutsideString(b)
		}
		if o.isClosed {
			return i + 1
		}
	}
	return len(data)
}

func (o *jsonOutline) takeInString(b byte) {
	o.inString = o.escaped || b != '"'
	o.escaped = !o.escaped && b == '\\'
	isLong := len(o.text)-o.stringStart > maxOutlinedValue
	switch {
	case o.depth > 1:
	case !isLong:
		o.keep(b)
	case !o.inString:
		o.text = append(o.text[:o.stringStart], b)
	}
}

func (o *jsonOutline) takeOutsideString(b byte) {
	switch b {
	case ' ', '\t', '\r', '\n':
	case '{', '[':
		o.keep(b)
		o.depth++
	case '}', ']':
		o.depth--
		o.keep(b)
		o.isClosed = o.depth == 0
	default:
		o.keep(b)
		o.inString, o.stringStart = b == '"', len(o.text)
	}
}

// keep leaves an outline that grows too long unfinished, so that it does not parse.
func (o *jsonOutline) keep(b byte) {
	if o.depth <= 1 && len(o.text) < maxOutline {
		o.text = append(o.text, b)
	}
}

var headLine = regexp.MustCompile(`(?i)^["']?(schema|package|name)["']? *:`)

// appendYAMLOutline appends those of some lines that belong to a blob's head.
func appendYAMLOutline(outline, lines []byte) []byte {
	for line := range bytes.Lines(lines) {
		if len(line) <= maxOutlinedValue && len(outline) < maxOutline && headLine.Match(line) {
			outline = append(outline, line...)
		}
	}
	return outline
}

// outline returns the document with little more than its head.
func (d Document) outline() Document {
	if !d.IsJSON {
		return Document{Text: appendYAMLOutline(nil, d.Text), Line: d.Line}
	}
	var outline jsonOutline
	outline.take(d.Text)
	return Document{Text: outline.text, Line: d.Line, IsJSON: true}
}
