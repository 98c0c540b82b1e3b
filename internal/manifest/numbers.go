package manifest

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Number is a scalar that YAML takes for a number, and whose text is lost by that, as with 4.30 and 010.
type Number struct{ Key, Written, Read string }

// ChangedNumbers returns such numbers below one of the document's top keys.
func (d Document) ChangedNumbers(key string) []Number {
	var numbers []Number
	for pair := range slices.Chunk(d.node().Content, 2) {
		if pair[0].Value == key {
			numbers = changedNumbers(key, pair[1])
		}
	}
	return numbers
}

func changedNumbers(key string, node *yaml.Node) []Number {
	var numbers []Number
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			numbers = append(numbers, changedNumbers(fmt.Sprintf("%s[%d]", key, i), child)...)
		} else if i%2 == 1 {
			numbers = append(numbers, changedNumbers(key+"."+node.Content[i-1].Value, child)...)
		}
	}
	var value any
	if (node.Tag == "!!float" || node.Tag == "!!int") && node.Decode(&value) == nil {
		if read, err := Encode(value); err == nil && string(read) != node.Value {
			numbers = append(numbers, Number{key, node.Value, string(read)})
		}
	}
	return numbers
}
