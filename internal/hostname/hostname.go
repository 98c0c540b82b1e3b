// Package hostname gives each catalog a second host name, for when its own cannot be a Service's.
package hostname

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Alias returns a valid Service name that belongs to this catalog alone.
// The gRPC server answers to it as it does to the catalog's name.
func Alias(catalog string) string {
	sum := sha256.Sum256([]byte(catalog))
	return fmt.Sprintf("catalog-%.44s-%x", strings.ReplaceAll(catalog, ".", "-"), sum[:5])
}
