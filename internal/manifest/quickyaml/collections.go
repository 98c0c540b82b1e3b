package quickyaml

import "strings"

func (p *parser) atDash() bool { return p.peek(0) == '-' && (p.peek(1) == ' ' || p.peek(1) == '\n') }

// node reads what starts a line, or follows a dash. parent is the column of the collection that it is in.
func (p *parser) node(parent int) any {
	start, lineStart := p.at, p.lineStart
	if p.atDash() {
		return p.sequence(start - lineStart)
	} else if key, isKey := p.key(); isKey {
		return p.mapping(start-lineStart, key)
	} else if p.gaveUp {
		return nil
	}
	p.at, p.lineStart = start, lineStart
	if parent == outside && p.peek(0) != '{' && p.peek(0) != '[' {
		p.giveUp()
	}
	return p.value(parent)
}

// key reads a key with its colon. If there is none, it leaves the position anywhere.
func (p *parser) key() (key string, isKey bool) {
	start, lineStart := p.at, p.lineStart
	if c := p.peek(0); c == '"' || c == '\'' {
		key = p.quoted()
		p.skipSpaces()
	} else if p.startsPlain() {
		key = p.plainLine()
	}
	if p.at == start || p.lineStart != lineStart || p.peek(0) != ':' || !isBlank(p.peek(1)) {
		return "", false
	}
	p.at++
	if p.at-start > longestKey || key == "<<" {
		p.giveUp()
	}
	return key, true
}

func (p *parser) mapping(column int, key string) map[string]any {
	p.descend()
	object := map[string]any{}
	for count := 1; ; count++ {
		var value any
		switch {
		case !p.endsLine():
			value = p.value(column)
		case p.column > column:
			value = p.node(column)
		case p.column == column && p.atDash():
			value = p.sequence(column)
		}
		object[key] = value
		if len(object) < count || p.column > column {
			p.giveUp()
		}
		if p.column < column {
			p.depthLeft++
			return object
		}
		var isKey bool
		if key, isKey = p.key(); !isKey {
			p.giveUp()
		}
	}
}

func (p *parser) sequence(column int) []any {
	p.descend()
	var items []any
	for more := !p.gaveUp; more; more = p.column == column && p.atDash() {
		var item any
		p.at++
		if !p.endsLine() || p.column > column {
			item = p.node(column)
		}
		items = append(items, item)
		if p.column > column {
			p.giveUp()
		}
	}
	p.depthLeft++
	return items
}

// value reads anything but a block collection.
func (p *parser) value(parent int) (value any) {
	switch p.peek(0) {
	case '|', '>':
		return p.blockScalar(parent)
	case '"', '\'', '[', '{':
		value = p.flowNode()
		p.mustEndLine()
		return value
	}
	return p.resolved(p.plain(parent))
}

func (p *parser) resolved(plain string) any {
	value, ok := p.resolve(plain)
	if !ok {
		p.giveUp()
	}
	return value
}

func (p *parser) flowNode() any {
	switch p.peek(0) {
	case '"', '\'':
		return p.quoted()
	case '[':
		items := []any{}
		p.flowCollection(']', func() { items = append(items, p.flowNode()) })
		return items
	case '{':
		object := map[string]any{}
		p.flowCollection('}', func() {
			key, count := p.flowKey(), len(object)
			p.skipFlowSpace()
			object[key] = p.flowNode()
			if len(object) == count {
				p.giveUp()
			}
		})
		return object
	}
	return p.resolved(p.flowPlain())
}

func (p *parser) flowCollection(closer byte, readItem func()) {
	p.descend()
	if p.gaveUp {
		return
	}
	p.at++
	for p.skipFlowSpace(); p.peek(0) != closer && !p.gaveUp; p.skipFlowSpace() {
		readItem()
		p.skipFlowSpace()
		if p.peek(0) == ',' {
			p.at++
		} else if p.peek(0) != closer {
			p.giveUp()
		}
	}
	p.at = min(p.at+1, len(p.text))
	p.depthLeft++
}

func (p *parser) flowKey() (key string) {
	start, lineStart := p.at, p.lineStart
	c := p.peek(0)
	isQuoted := c == '"' || c == '\''
	if isQuoted {
		key = p.quoted()
	} else {
		key = p.flowPlain()
	}
	p.skipSpaces()
	atColon := p.peek(0) == ':' && (isQuoted || isBlank(p.peek(1)))
	if !atColon || p.lineStart != lineStart || p.at-start > longestKey || key == "<<" {
		p.giveUp()
		return ""
	}
	p.at++
	return key
}

// flowPlain stops at every character that could mean something in a flow collection, and leaves it to the caller to give up.
func (p *parser) flowPlain() string {
	rest := p.text[p.at:]
	end := strings.IndexAny(rest, ",[]{}:?#\t\n")
	if end <= 0 || !p.startsPlain() {
		p.giveUp()
		return ""
	}
	p.at += end
	return strings.TrimRight(rest[:end], " ")
}

func (p *parser) skipFlowSpace() {
	for p.skipSpaces(); p.at < len(p.text) && p.text[p.at] == '\n'; p.skipSpaces() {
		p.skipLine()
		if p.atMarker("---") || p.atMarker("...") {
			p.giveUp()
		}
	}
}
