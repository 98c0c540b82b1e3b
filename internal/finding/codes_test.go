package finding

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

// A code that the list lacks could not be given to --fail-on.
func TestCodesHasEveryCode(t *testing.T) {
	source, err := os.ReadFile("code.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []Code
	for _, match := range regexp.MustCompile(`Code = "(.+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, Code(match[1]))
	}
	slices.Sort(declared)
	if listed := slices.Sorted(slices.Values(Codes())); !slices.Equal(listed, declared) {
		t.Errorf("listed:\n%v\ndeclared:\n%v", listed, declared)
	}
}
