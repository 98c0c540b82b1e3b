// Package quickyaml reads the YAML that tools write, several times faster than a whole parser can.
// With it, a first sync of a tenth of the 2026 set takes 6.5 s of CPU time and allocates 1.6 GiB. With the library alone it takes 10.9 s and 2.5 GiB.
//
// It knows block and flow collections, the five styles of scalar, and comments. It gives up on all else: anchors, tags,
// repeated keys, most tabs, and whatever is malformed. So it never reports an error, and the caller must then use a whole parser.
// Where it does not give up, it must agree with go.yaml.in/yaml/v3. FuzzQuickParse in package manifest holds it to that.
package quickyaml

import (
	"strings"
	"unicode/utf8"
)

// Resolver returns the value of a scalar that has no quotes. It may give up too.
type Resolver func(plain string) (value any, ok bool)

// Parse returns each document's value, made of map[string]any, []any, strings and what resolve returns.
// The strings share the memory of the text. It gives up on nesting that is deeper than maxDepth.
func Parse(text string, maxDepth int, resolve Resolver) (documents []any, ok bool) {
	if strings.IndexByte(text, '\r') >= 0 {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if !isPrintable(text) {
		return nil, false
	}
	p := &parser{text: text, depthLeft: maxDepth, resolve: resolve}
	for p.skipToContent(); p.at < len(p.text); {
		if p.column == outside {
			// This is three dashes. Only a flow collection may follow them on their line.
			p.at += len("---")
			if p.endsLine() {
				continue
			} else if c := p.peek(0); c != '{' && c != '[' {
				return nil, false
			}
		}
		documents = append(documents, p.node(outside))
		if p.column != outside {
			return nil, false
		}
	}
	return documents, !p.gaveUp
}

// outside is the column of the end of a document, which is to the left of every node.
const outside = -1

// A key may be no longer than this, counted in characters up to its colon. Counting bytes only gives up sooner.
const longestKey = 1000

// parser stands at the first character of some content between any two nodes.
type parser struct {
	text string
	at   int
	// lineStart is where the current line starts, and column is where its content does.
	lineStart, column int
	depthLeft         int
	resolve           Resolver
	gaveUp            bool
	// scratch is where a scalar is put together if it is not simply a part of the text.
	scratch []byte
}

// giveUp moves to the end of the text, where every loop stops.
func (p *parser) giveUp() {
	p.gaveUp, p.at, p.lineStart, p.column = true, len(p.text), len(p.text), outside
}

// peek takes the end of the text for the end of a line.
func (p *parser) peek(offset int) byte {
	if p.at+offset < len(p.text) {
		return p.text[p.at+offset]
	}
	return '\n'
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\t' }

// isPrintable refuses what YAML does not allow, and the characters other than \n that it takes for line breaks.
func isPrintable(text string) bool {
	for i := 0; i < len(text); {
		if c := text[i]; c-' ' < 0x7F-' ' || c == '\n' || c == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if r < 0xA0 || size == 1 || r == 0x2028 || r == 0x2029 || r == 0xFEFF || r == 0xFFFE || r == 0xFFFF {
			return false
		}
		i += size
	}
	return true
}

func (p *parser) skipSpaces() {
	// Most of a CRD is indentation.
	const run = "        "
	for strings.HasPrefix(p.text[p.at:], run) {
		p.at += len(run)
	}
	for p.at < len(p.text) && p.text[p.at] == ' ' {
		p.at++
	}
}

// restOfLine returns the text up to the next line break.
func (p *parser) restOfLine() string {
	rest := p.text[p.at:]
	if end := strings.IndexByte(rest, '\n'); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (p *parser) skipLine() {
	p.at = min(p.at+len(p.restOfLine())+1, len(p.text))
	p.lineStart = p.at
}

// skipToContent passes over empty lines and comments, from the start of a line.
func (p *parser) skipToContent() {
	for p.skipSpaces(); p.at < len(p.text) && (p.text[p.at] == '\n' || p.text[p.at] == '#'); p.skipSpaces() {
		p.skipLine()
	}
	p.column = p.at - p.lineStart
	switch {
	case p.at == len(p.text), p.atMarker("---") && p.peek(3) != '\t':
		p.column = outside
	case p.peek(0) == '\t', p.atMarker("---"), p.atMarker("..."):
		p.giveUp()
	}
}

func (p *parser) atMarker(marker string) bool {
	return p.at == p.lineStart && strings.HasPrefix(p.text[p.at:], marker) && isBlank(p.peek(len(marker)))
}

// endsLine reports whether no more than a comment follows on this line. If so it moves on to the next content, and else past the spaces.
func (p *parser) endsLine() bool {
	p.skipSpaces()
	if c := p.peek(0); c != '\n' && (c != '#' || p.text[p.at-1] != ' ') {
		return false
	}
	p.skipLine()
	p.skipToContent()
	return true
}

func (p *parser) mustEndLine() {
	if !p.endsLine() {
		p.giveUp()
	}
}

// descend counts a level of nesting. The caller gives it back.
func (p *parser) descend() {
	p.depthLeft--
	if p.depthLeft < 1 {
		p.giveUp()
	}
}
