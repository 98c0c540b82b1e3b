package fbc

import (
	"path"
	"strings"
)

// NamesIn returns the packages that a file may be named after. By convention, a package has a folder or a file of its own name.
func NamesIn(file string) []string {
	return strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
}
