package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"catalogsync/catalog"
	"catalogsync/internal/finding"
	h "catalogsync/test/harness"
)

func TestDocsListEachFindingWithItsSeverity(t *testing.T) {
	inCode := map[string]catalog.Severity{}
	for _, code := range declaredCodes(t) {
		if inCode[code] != "" {
			t.Errorf("%s is declared twice", code)
		}
		inCode[code] = catalog.Findingf(finding.Code(code), "").Severity
	}
	if diff := cmp.Diff(documentedCodes(t), inCode); diff != "" || len(inCode) == 0 {
		t.Errorf("docs/reference/findings.md (-) and the %d codes of internal/finding (+) differ:\n%s", len(inCode), diff)
	}
}

// declaredCodes reads the source, since a list in the package could itself miss a code.
func declaredCodes(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(h.Root(), "internal", "finding", "*.go"))
	h.Check(t, err)
	var codes []string
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		h.Check(t, err)
		for node := range ast.Preorder(file) {
			declaration, isDeclaration := node.(*ast.GenDecl)
			if !isDeclaration || declaration.Tok != token.CONST || strings.HasSuffix(path, "_test.go") {
				continue
			}
			for node := range ast.Preorder(declaration) {
				if literal, isLiteral := node.(*ast.BasicLit); isLiteral && literal.Kind == token.STRING {
					code, err := strconv.Unquote(literal.Value)
					h.Check(t, err)
					codes = append(codes, code)
				}
			}
		}
	}
	return codes
}

// documentedCodes takes the codes from the first column of each table, and the severity from the heading above it.
func documentedCodes(t *testing.T) map[string]catalog.Severity {
	page, err := os.ReadFile(filepath.Join(h.Root(), "docs", "reference", "findings.md"))
	h.Check(t, err)
	quoted := regexp.MustCompile("`([^`]+)`")
	codes := map[string]catalog.Severity{}
	var severity catalog.Severity
	for line := range strings.Lines(string(page)) {
		if heading, isHeading := strings.CutPrefix(line, "## "); isHeading {
			severity = map[string]catalog.Severity{"Errors": catalog.Error, "Warnings": catalog.Warning}[strings.Fields(heading)[0]]
		} else if row, isRow := strings.CutPrefix(line, "|"); isRow {
			firstColumn, _, _ := strings.Cut(row, "|")
			for _, match := range quoted.FindAllStringSubmatch(firstColumn, -1) {
				if _, repeated := codes[match[1]]; repeated {
					t.Errorf("%s is documented twice", match[1])
				}
				codes[match[1]] = severity
			}
		}
	}
	return codes
}
