package pages

import "strings"

// about is what a package says of itself.
type about struct{ Provider, Description string }

// block is a run of a description's text. Its Kind is heading, code or text.
type block struct{ Kind, Text string }

// Blocks picks out Markdown's headings and fenced code, and no more. The author's links, images and HTML stay text.
func (a about) Blocks() []block {
	var blocks []block
	kind, open := "text", false
	for line := range strings.Lines(a.Description) {
		trimmed := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(trimmed, "```") && strings.Count(trimmed, "```") == 1:
			kind, open = map[string]string{"text": "code", "code": "text"}[kind], false
		case kind == "text" && trimmed == "":
			open = false
		case kind == "text" && strings.HasPrefix(line, "#"):
			blocks = append(blocks, block{"heading", strings.Trim(trimmed, "# ")})
			open = false
		case open:
			blocks[len(blocks)-1].Text += line
		default:
			blocks = append(blocks, block{kind, line})
			open = true
		}
	}
	return blocks
}
