// Package edges holds every edge that the binary adds to a real package against what that package's author declares.
package edges

import (
	"os"
	"testing"

	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }

func isFull() bool { return os.Getenv("CATALOGSYNC_SOAK") == "full" }
