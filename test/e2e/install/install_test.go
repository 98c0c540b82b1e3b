//go:build e2e

// Package install runs the demo from each kind of installation, outside the checkout.
package install

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	h "catalogsync/test/harness"
)

func TestFromAReleaseArchive(t *testing.T) {
	dist, home := t.TempDir(), t.TempDir()
	name := "catalogsync-v9.9.9-" + runtime.GOOS + "-" + runtime.GOARCH
	h.Exec(t, "make", "-C", h.Root(), "dist", "VERSION=v9.9.9", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH).Expect(t, 0)
	h.Exec(t, "tar", "-C", home, "-xzf", filepath.Join(dist, name+".tar.gz")).Expect(t, 0)
	binary := filepath.Join(home, name, "catalogsync")
	h.Contains(t, h.Exec(t, binary, "version").Expect(t, 0).Stdout, "v9.9.9")
	h.CheckDemo(t, exec.CommandContext(t.Context(), binary, "demo"))
}

func TestByGoInstall(t *testing.T) {
	clone, bin := t.TempDir(), t.TempDir()
	h.Exec(t, "git", "clone", "--quiet", "file://"+h.Root(), clone).Expect(t, 0)
	h.Exec(t, "sh", "-ec", `cd "$0" && GOBIN="$1" go install ./cmd/catalogsync && rm -rf "$0"`, clone, bin).Expect(t, 0)
	h.CheckDemo(t, exec.CommandContext(t.Context(), filepath.Join(bin, "catalogsync"), "demo"))
}
