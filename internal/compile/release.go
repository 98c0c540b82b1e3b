package compile

import (
	"fmt"

	"github.com/operator-framework/operator-registry/alpha/model"

	"catalogsync/internal/manifest"
)

// repairRelease rewrites a spec.release that opm reads and OLM cannot decode: a number, or empty text. It says what it did.
func repairRelease(csv manifest.Object) string {
	spec := manifest.Field[manifest.Object](csv, "spec")
	switch release := spec["release"].(type) {
	case string:
		if release != "" {
			return ""
		}
	case nil:
		if _, present := spec["release"]; !present {
			return ""
		}
	case int, int64, uint64, float64:
		text, err := manifest.Encode(release)
		if err != nil {
			return ""
		}
		spec["release"] = string(text)
		return fmt.Sprintf("spec.release is a number, which OLM cannot read, so it is served as the text %q; put it in quotes", text)
	default:
		return ""
	}
	delete(spec, "release")
	return "spec.release is empty, which OLM cannot read, so it is left out"
}

// checkRelease applies the rule that opm and the CSV's own schema share.
func checkRelease(csv manifest.Object) error {
	if _, err := model.NewRelease(manifest.Field[string](csv, "spec", "release")); err != nil {
		return fmt.Errorf("spec.release: %w", err)
	}
	return nil
}
