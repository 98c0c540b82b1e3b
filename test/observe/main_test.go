// Package observe tests what an admin looks at: the status pages, the dashboard, the alerts and doctor.
package observe

import (
	"os"
	"testing"

	"catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
