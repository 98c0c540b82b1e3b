package compile

import (
	"fmt"

	"catalogsync/internal/manifest"
)

// repairRelease rewrites a spec.release that opm reads and OLM cannot decode: a number, or empty text. It says what it did.
func repairRelease(csv manifest.Object) string {
	spec := manifest.Field[manifest.Object](csv, "spec")
	release, present := spec["release"]
	if present && (release == nil || release == "") {
		delete(spec, "release")
		return "spec.release is empty, which OLM cannot read, so it is left out"
	}
	text, err := manifest.Encode(release)
	if err != nil || !manifest.IsNumber(release) {
		return ""
	}
	spec["release"] = string(text)
	return fmt.Sprintf("spec.release is a number, which OLM cannot read, so it is served as the text %q; put it in quotes", text)
}
