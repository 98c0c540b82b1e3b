// Package holds tests, through the binary, that a hold delays a change and takes nothing away.
package holds

import (
	"os"
	"testing"

	"catalogsync/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
