package manifest

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"catalogsync/internal/manifest/quickyaml"
)

// parseQuickly gives what parseWhole would, unless the file is one that only the whole parser can judge.
func (p *Parser) parseQuickly(data []byte) (documents []Document, ok bool) {
	// The whole parser has a limit of its own, which ours may be set above.
	const deepest = 1000
	roots, ok := quickyaml.Parse(string(data), min(p.Limits.YAMLDepth, deepest), resolvePlain)
	if !ok {
		return nil, false
	}
	// Only the small files about a package need their scalars as they were written.
	limits := p.Limits
	whole := sync.OnceValue(func() []Document {
		documents, _ := (&Parser{Limits: limits}).parseWhole(data) // What the quick parser reads, the whole one does too.
		return documents
	})
	for _, root := range roots {
		values, isList := root.([]any)
		if !isList {
			values = []any{root}
		}
		for _, value := range values {
			if object, isObject := value.(Object); isObject {
				position := len(documents)
				node := func() *yaml.Node { return whole()[position].node() }
				documents = append(documents, Document{Object: object, Alone: len(roots) == 1 && !isList, node: node})
			} else if value != nil {
				p.NotMappings++
			}
		}
	}
	return documents, true
}

// resolvePlain decides the common scalars itself, and asks the library about those that may be numbers.
func resolvePlain(plain string) (value any, ok bool) {
	if len(plain) <= len("false") {
		if truth, isBoolean := oldBooleans[plain]; isBoolean {
			return truth, true
		} else if slices.Contains([]string{"", "~", "null", "Null", "NULL"}, plain) {
			return nil, true
		}
	}
	if strings.IndexByte("0123456789+-.", plain[0]) < 0 {
		return plain, plain != "<<"
	} else if number, err := strconv.Atoi(plain); err == nil && strconv.Itoa(number) == plain {
		return number, true
	}
	node := yaml.Node{Kind: yaml.ScalarNode, Value: plain}
	node.Tag = node.ShortTag()
	value, err := walker{}.scalar(&node)
	return value, err == nil
}
