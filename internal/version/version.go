// Package version says which build this is.
package version

import "runtime/debug"

// version is set by the Makefile, through the linker.
var version string

// String returns the release's version, or else what Go recorded of the checkout.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
