package quickyaml

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

func (p *parser) startsPlain() bool {
	switch p.peek(0) {
	case '-', '?', ':':
		return !isBlank(p.peek(1))
	case ',', '[', ']', '{', '}', '#', '&', '*', '!', '|', '>', '\'', '"', '%', '@', '`', ' ', '\t', '\n':
		return false
	}
	return true
}

// mayEndPlain has the characters at which a line of a plain scalar may stop.
var mayEndPlain = [256]bool{':': true, '#': true, '\n': true, '\t': true}

// plainLine reads up to the end of the line, a comment, or the colon of a key.
func (p *parser) plainLine() string {
	text, start, at := p.text, p.at, p.at
	for ; at < len(text); at++ {
		if c := text[at]; !mayEndPlain[c] {
			continue
		} else if c == '\t' {
			p.giveUp()
			return ""
		} else if c == '\n' || (c == '#' && text[at-1] == ' ') || (c == ':' && (at+1 == len(text) || isBlank(text[at+1]))) {
			break
		}
	}
	p.at = at
	return strings.TrimRight(text[start:at], " ")
}

// plain reads a scalar with no quotes, which goes on for as long as lines are indented past its parent.
func (p *parser) plain(parent int) string {
	if !p.startsPlain() {
		p.giveUp()
	}
	first := p.plainLine()
	p.scratch = p.scratch[:0]
	for p.peek(0) == '\n' && p.at < len(p.text) {
		breaks := 0
		for ; p.at < len(p.text) && p.text[p.at] == '\n'; p.skipSpaces() {
			p.at, p.lineStart, breaks = p.at+1, p.at+1, breaks+1
		}
		if p.at-p.lineStart <= parent || p.peek(0) == '#' || p.at == len(p.text) {
			p.skipToContent()
			return p.joined(first)
		}
		if len(p.scratch) == 0 {
			p.scratch = append(p.scratch, first...)
		}
		p.fold(breaks)
		p.scratch = append(p.scratch, p.plainLine()...)
	}
	p.mustEndLine()
	return p.joined(first)
}

// joined returns the scalar that was put together, or its first line if there was no other.
func (p *parser) joined(first string) string {
	if len(p.scratch) == 0 {
		return first
	}
	return string(p.scratch)
}

// fold turns one line break into a space, and drops the first of several.
func (p *parser) fold(breaks int) {
	if breaks == 1 {
		p.scratch = append(p.scratch, ' ')
	}
	p.addBreaks(breaks - 1)
}

func (p *parser) addBreaks(count int) {
	for range count {
		p.scratch = append(p.scratch, '\n')
	}
}

// quoted reads a scalar in single or double quotes.
func (p *parser) quoted() string {
	quote := p.text[p.at]
	p.at++
	p.scratch = p.scratch[:0]
	for start := p.at; ; {
		from, to := p.at, p.at
		for to < len(p.text) && p.text[to] != quote && p.text[to] != '\n' && (p.text[to] != '\\' || quote == '\'') {
			to++
		}
		p.at = to
		switch {
		case to == len(p.text):
			p.giveUp()
			return ""
		case p.text[to] == '\n':
			p.scratch = append(p.scratch, strings.TrimRight(p.text[from:to], " \t")...)
			p.fold(p.skipBreaksInQuotes())
		case p.text[to] == '\\':
			p.scratch = append(p.scratch, p.text[from:to]...)
			p.escape()
		case quote == '\'' && p.peek(1) == '\'':
			p.scratch, p.at = append(p.scratch, p.text[from:to+1]...), to+2
		case from == start:
			p.at++
			return p.text[from:to]
		default:
			p.scratch, p.at = append(p.scratch, p.text[from:to]...), to+1
			return string(p.scratch)
		}
	}
}

func (p *parser) skipBreaksInQuotes() (breaks int) {
	for p.skipSpaces(); p.at < len(p.text) && isBlank(p.text[p.at]); p.skipSpaces() {
		p.at++
		if p.text[p.at-1] != '\n' {
			continue
		}
		p.lineStart, breaks = p.at, breaks+1
		if p.atMarker("---") || p.atMarker("...") {
			p.giveUp()
		}
	}
	return breaks
}

var (
	escapes   = map[byte]string{'n': "\n", 't': "\t", 'r': "\r", '"': `"`, '\\': `\`, ' ': " ", '_': "\u00A0"}
	hexDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}
)

func (p *parser) escape() {
	c := p.peek(1)
	if c == '\n' {
		p.at++
		p.addBreaks(p.skipBreaksInQuotes() - 1)
		return
	} else if text, known := escapes[c]; known {
		p.scratch, p.at = append(p.scratch, text...), p.at+2
		return
	}
	end := p.at + 2 + hexDigits[c]
	code, err := strconv.ParseUint(p.text[p.at+2:min(end, len(p.text))], 16, 31)
	if err != nil || end > len(p.text) || !utf8.ValidRune(rune(code)) {
		p.giveUp()
		return
	}
	p.scratch, p.at = utf8.AppendRune(p.scratch, rune(code)), end
}

// blockScalar reads a scalar that starts with | or >.
func (p *parser) blockScalar(parent int) string {
	folded := p.peek(0) == '>'
	chomping, indent := p.blockHeader(parent)
	p.scratch = p.scratch[:0]
	// breaks counts those since the last line of content. plainBefore is set if that line was not indented past the others.
	breaks, plainBefore := 0, false
	if indent == 0 {
		indent = p.detectIndent(parent)
	}
	for p.at < len(p.text) {
		p.skipSpaces()
		p.at = min(p.at, p.lineStart+indent)
		if p.at < len(p.text) && p.text[p.at] == '\n' {
			breaks++
			p.skipLine()
			continue
		} else if p.at < p.lineStart+indent || p.at == len(p.text) {
			break
		}
		line := p.restOfLine()
		isPlain := !isBlank(line[0])
		if folded && plainBefore && isPlain {
			p.fold(breaks)
		} else {
			p.addBreaks(breaks)
		}
		p.scratch, plainBefore, breaks = append(p.scratch, line...), isPlain, 0
		p.at += len(line)
		if p.at < len(p.text) {
			breaks = 1
			p.skipLine()
		}
	}
	if chomping == '+' {
		p.addBreaks(breaks)
	} else if chomping != '-' && len(p.scratch) > 0 {
		p.addBreaks(min(breaks, 1))
	}
	p.skipToContent()
	return string(p.scratch)
}

// blockHeader returns the sign that says what becomes of the last line breaks, and the indentation. Each is 0 if it is not given.
func (p *parser) blockHeader(parent int) (chomping byte, indent int) {
	for p.at++; ; p.at++ {
		switch c := p.peek(0); {
		case (c == '+' || c == '-') && chomping == 0:
			chomping = c
		case c >= '1' && c <= '9' && indent == 0:
			indent = parent + int(c-'0')
		default:
			p.skipSpaces()
			if p.peek(0) != '\n' {
				p.giveUp()
			}
			p.skipLine()
			return chomping, indent
		}
	}
}

// detectIndent looks at the first line of content, and at the empty lines before it.
func (p *parser) detectIndent(parent int) int {
	indent := parent + 1
	for line := range strings.Lines(p.text[p.at:]) {
		content := strings.TrimLeft(line, " ")
		indent = max(indent, len(line)-len(content))
		if strings.HasPrefix(content, "\t") {
			p.giveUp()
		}
		if content != "\n" {
			break
		}
	}
	return indent
}
