// Package approvals tests reviews and approvals through the binary.
package approvals

import (
	"os"
	"testing"

	h "catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(h.Main(m)) }
