package fbc

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"catalogsync/internal/archive"
	"catalogsync/internal/demo/sample"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// A checkout for a reproducible build gives every file the same time, and a new digest or version has the length of the old one.
func TestAnEditThatKeepsSizeAndTimeIsSeenAtTheNextPoll(t *testing.T) {
	t.Parallel()
	for kind, files := range map[string][]archive.File{
		"fbc":       {fbctest.New("a", "1.0.0").File()},
		"directory": sample.New("a", "1.0.0").Files(),
	} {
		for _, way := range []string{"in place", "by a new file"} {
			t.Run(kind+" "+way, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				config := h.WriteConfig(t, configOf(ocitest.Entry(ops, "type: "+kind, "path: "+dir)))
				for _, version := range []string{"1.0.0", "2.0.0"} {
					for _, f := range files {
						name := filepath.Join(dir, "a", f.Path)
						written := name
						if way == "by a new file" {
							written += ".new"
						}
						h.WriteFile(t, written, string(bytes.ReplaceAll(f.Data, []byte("1.0.0"), []byte(version))))
						h.Check(t, os.Chtimes(written, time.Unix(1, 0), time.Unix(1, 0)))
						h.Check(t, os.Rename(written, name))
					}
					h.Run(t, 0, "sync", "--config", config)
					exported := t.TempDir()
					h.Run(t, 0, "export", "--config", config, "--catalog", ops, "--dir", exported)
					h.Contains(t, readFile(t, exported, "a", "catalogsync.json"), `"name":"a.v`+version)
				}
			})
		}
	}
}
