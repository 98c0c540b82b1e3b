package pages

import (
	"bytes"
	"html/template"
	"net/url"
	"slices"
	"strings"
	stdsync "sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// A description is cut at maxDescription characters. One that passes another of these bounds is shown as plain text, since Markdown
// can ask for work that grows with the square of its length: by deep nesting, by a wide table, or by many uses of one long link.
const (
	maxDescription = 20_000
	maxNesting     = 40
	maxCells       = 20_000
	maxBrackets    = 1000
	maxLinkText    = 100_000
)

// markdown has no parser of HTML, so an author's tags stay text.
var markdown = stdsync.OnceValue(func() goldmark.Markdown {
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() })
	withoutHTML := parser.NewParser(
		parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...), parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
	)
	// The pages' policy forbids style attributes.
	tables := extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))
	return goldmark.New(goldmark.WithParser(withoutHTML), goldmark.WithExtensions(tables))
})

// renderDescription returns an author's Markdown as markup that runs nothing, loads nothing, and links only to the web and to mail.
func renderDescription(description string) template.HTML {
	description = shorten(description, maxDescription)
	if isModest(description) {
		var rendered bytes.Buffer
		source := []byte(description)
		document := markdown().Parser().Parse(text.NewReader(source))
		if tame(document, source) <= maxLinkText && markdown().Renderer().Render(&rendered, source, document) == nil {
			return template.HTML(rendered.String())
		}
	}
	return template.HTML("<pre>" + template.HTMLEscapeString(description) + "</pre>")
}

// isModest goes by the text alone. Each line may cost as much as the deepest nesting or the widest table before it.
func isModest(description string) bool {
	lines, widest := 0, 0
	for line := range strings.Lines(description) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		markers := line[:len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789"))]
		nesting := len(strings.Fields(markers)) + strings.Count(markers, ">")
		if nesting > maxNesting {
			return false
		}
		lines, widest = lines+1, max(widest, nesting+indent/2, strings.Count(line, "|"))
	}
	return lines*widest <= maxCells && strings.Count(description, "[") <= maxBrackets
}

// tame puts headings below the page's own, and makes images into links. A link that may not be followed leaves its text.
// It returns how many bytes the addresses of the links have.
func tame(document ast.Node, source []byte) (linkText int) {
	var links []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The function returns no error.
		if !entering {
			return ast.WalkContinue, nil
		}
		switch written := node.(type) {
		case *ast.Heading:
			written.Level = min(written.Level+2, 6)
		case *ast.FencedCodeBlock:
			written.Info = nil // It would become a class, and so could take on the look of the page's own parts.
		case *ast.Link, *ast.Image, *ast.AutoLink:
			links = append(links, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range links {
		link := ast.NewLink()
		switch written := node.(type) {
		case *ast.Link:
			link.Destination = written.Destination
		case *ast.Image:
			link.Destination = written.Destination
		case *ast.AutoLink:
			link.Destination = written.URL(source)
			if written.AutoLinkType == ast.AutoLinkEmail {
				link.Destination = append([]byte("mailto:"), link.Destination...)
			}
			node.AppendChild(node, ast.NewString(written.Label(source)))
		}
		linkText += len(link.Destination)
		replace(node, link)
	}
	return linkText
}

// replace puts a link in a node's place, around the node's children. If the link may not be followed, they stand alone.
func replace(node ast.Node, link *ast.Link) {
	// A badge is an image within a link, and one link cannot hold another.
	parent, mayFollow := node.Parent(), leadsOutside(string(link.Destination)) && !isInLink(node)
	if mayFollow {
		link.SetAttributeString("rel", []byte("nofollow noreferrer"))
		parent.InsertBefore(parent, node, link)
	}
	for child := node.FirstChild(); child != nil; child = node.FirstChild() {
		if mayFollow {
			link.AppendChild(link, child)
		} else {
			parent.InsertBefore(parent, node, child)
		}
	}
	parent.RemoveChild(parent, node)
}

// leadsOutside wants a host, since a browser takes http:/path for a path of the page's own server.
func leadsOutside(destination string) bool {
	address, err := url.Parse(destination)
	return err == nil && (address.Scheme == "mailto" || (address.Host != "" && slices.Contains([]string{"http", "https"}, address.Scheme)))
}

func isInLink(node ast.Node) bool {
	for above := node.Parent(); above != nil; above = above.Parent() {
		if above.Kind() == ast.KindLink {
			return true
		}
	}
	return false
}
