package docs

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	h "catalogsync/test/harness"
)

// page is a Markdown file, as GitHub reads it.
type page struct {
	anchors, links []string
	blocks         []block
}

type block struct{ language, text string }

var (
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	// docsPath finds a page of the manual in code. One that follows "'s " is another project's.
	docsPath = regexp.MustCompile(`('s )?\b(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

func readPages(t *testing.T) map[string]page {
	pages := map[string]page{}
	for _, name := range projectFiles(t, ".md") {
		pages[name] = parsePage(t, []byte(read(t, name)))
	}
	return pages
}

func parsePage(t *testing.T, source []byte) (p page) {
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	repeats := map[string]int{}
	h.Check(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			title := strings.ToLower(string(node.Lines().Value(source)))
			anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
			if repeats[anchor]++; repeats[anchor] > 1 {
				anchor = fmt.Sprint(anchor, "-", repeats[anchor]-1)
			}
			p.anchors = append(p.anchors, anchor)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{string(node.Language(source)), string(node.Lines().Value(source))})
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// follow returns what is wrong with a link in a file. It does not try links to other sites.
func follow(pages map[string]page, from, link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := from
	if address.Path != "" {
		target = path.Join(path.Dir(from), address.Path)
	}
	if _, err := os.Stat(path.Join(h.Root(), target)); err != nil {
		return fmt.Errorf("there is no %s", target)
	}
	if address.Fragment != "" && !slices.Contains(pages[target].anchors, address.Fragment) {
		return fmt.Errorf("%s has no heading #%s", target, address.Fragment)
	}
	return nil
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := readPages(t)
	linked := map[string]bool{}
	for name, p := range pages {
		for _, link := range p.links {
			if err := follow(pages, name, link); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			file, _, _ := strings.Cut(link, "#")
			linked[path.Join(path.Dir(name), file)] = true
		}
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	pages := readPages(t)
	checked := 0
	for _, name := range projectFiles(t, ".go", ".yaml", ".json", ".tpl", ".txt", ".html") {
		content := read(t, name)
		// The pattern alone would take over a second for all the code.
		if !strings.Contains(content, "docs/") {
			continue
		}
		for _, match := range docsPath.FindAllStringSubmatch(content, -1) {
			if match[1] != "" {
				continue
			}
			checked++
			if err := follow(pages, ".", match[2]); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if checked == 0 {
		t.Error("no path was found")
	}
}
