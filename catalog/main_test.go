package catalog_test

import (
	"flag"
	"testing"
)

func TestMain(m *testing.M) {
	// These are defaults: -rapid.seed=0 -rapid.checks=5000 explores further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
