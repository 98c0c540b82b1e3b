package grpcserver

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Alias returns a second host name for a catalog, for when its own cannot be the name of a Service.
// No other catalog has that alias, and the server answers to it as it does to the name.
func Alias(catalog string) string {
	sum := sha256.Sum256([]byte(catalog))
	return fmt.Sprintf("catalog-%.44s-%x", strings.ReplaceAll(catalog, ".", "-"), sum[:5])
}
