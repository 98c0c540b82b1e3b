package pages

import (
	"encoding/json"
	"strings"

	"catalogsync/catalog"
)

// about is the part of a CSV's spec that the catalog's index leaves on disk.
type about struct {
	Description string `json:"description"`
	Provider    struct {
		Name string `json:"name"`
	} `json:"provider"`
}

// readAbout reads the CSV of the default channel's head, and falls back on the package's own description.
func readAbout(pkg *catalog.Package) (about, error) {
	var csv struct {
		Spec about `json:"spec"`
	}
	data, err := headOf(pkg).CSV()
	if err == nil && data != nil { // An index's bundle may have no CSV.
		err = json.Unmarshal(data, &csv)
	}
	if err == nil && csv.Spec.Description == "" {
		csv.Spec.Description, err = pkg.Description()
	}
	csv.Spec.Description = shorten(strings.TrimSpace(csv.Spec.Description), 20_000)
	return csv.Spec, err
}

// block is a run of a description's text. Its Kind is heading, code or text.
type block struct{ Kind, Text string }

// Blocks picks out Markdown's headings and fenced code, and no more. A stranger's links, images and HTML stay text.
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
			blocks, open = append(blocks, block{"heading", strings.Trim(trimmed, "# ")}), false
		case open:
			blocks[len(blocks)-1].Text += line
		default:
			blocks, open = append(blocks, block{kind, line}), true
		}
	}
	return blocks
}
