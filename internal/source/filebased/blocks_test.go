package filebased

import (
	"strings"
	"testing"
)

func TestALabelOfBlocksIsChecked(t *testing.T) {
	block := func(pkg, versions string) string {
		return `[{"catalog": "dev", "package": "` + pkg + `", "versions": [` + versions + `]}]`
	}
	for name, label := range map[string]string{
		"no JSON":       "[",
		"no versions":   block("a", ""),
		"no range":      block("a", `"soon"`),
		"no glob":       block("a[", `"1.0.0"`),
		"a long name":   block(strings.Repeat("a", maxBlockText+1), `"1.0.0"`),
		"many versions": block("a", strings.Repeat(`"1.0.0",`, maxBlockEntries)+`"1.0.0"`),
		"a large label": "[" + strings.Repeat(" ", int(maxBlocksLabel)) + "]",
	} {
		if _, err := parseBlocks(label); err == nil {
			t.Errorf("a label with %s is taken", name)
		}
	}
	if blocks, err := parseBlocks(block("a*", `"1.0.0", ">=2.1"`)); err != nil || len(blocks) != 1 {
		t.Errorf("a sound label gives %v and %v", blocks, err)
	}
}
