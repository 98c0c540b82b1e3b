package fbc

import (
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/status"
	"catalogsync/test/fbctest"
)

func TestABlobPastALimitHarmsOnlyItsPackage(t *testing.T) {
	t.Parallel()
	for syntax, write := range map[string]func(string, ...string) archive.File{"JSON": fbctest.JSON, "YAML": fbctest.YAML} {
		for key, value := range map[string]string{
			"fileSize":  `"` + strings.Repeat(`}] \" \\`, 30_000) + `"`,
			"yamlNodes": "[" + strings.Repeat("1,", 2000) + "1]",
		} {
			t.Run(syntax+" "+key, func(t *testing.T) {
				t.Parallel()
				folder := newCheckout(t)
				put := func(packages ...*pkg) {
					var blobs []string
					for _, p := range packages {
						blobs = slices.Concat(blobs, p.Blobs())
					}
					folder.put(write("all", blobs...))
				}
				put(fbctest.New("a", "1.0.0"), fbctest.New("b", "1.0.0"), fbctest.New("c", "1.0.0"), fbctest.New("d", "1.0.0"))
				d := start(t, folder.source(), "limits: {fileSize: 64KiB, yamlNodes: 500}\n")

				b := fbctest.New("b", "1.0.0", "2.0.0")
				withProperty("example.com/large", value)(b)
				put(fbctest.New("a", "2.0.0"), b, fbctest.New("c", "2.0.0"))
				d.Sync(ops)
				found := expectFinding(t, expect(t, d, status.Degraded, "a.v2.0.0", "b.v1.0.0", "c.v2.0.0"), "invalid-fbc", "all: ", "limits."+key)
				if found.Repository != "b" {
					t.Errorf("the finding is about %q", found.Repository)
				}

				put(fbctest.New("b", "3.0.0"))
				d.Sync(ops)
				expect(t, d, status.Succeeded, "b.v3.0.0")
			})
		}
	}
}
