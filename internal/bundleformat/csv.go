package bundleformat

import (
	"encoding/json"

	"catalogsync/internal/manifest"
)

// WithEdges returns a CSV that declares these edges in place of its own. A nil skipRange leaves that annotation as it is.
func WithEdges(data []byte, edges Edges, skipRange *string) ([]byte, error) {
	csv, err := manifest.DecodeObject(data)
	if err != nil {
		return nil, err
	}
	if spec, ok := csv["spec"].(map[string]any); ok {
		delete(spec, "replaces")
		delete(spec, "skips")
		if edges.Replaces != "" {
			spec["replaces"] = edges.Replaces
		}
		if len(edges.Skips) > 0 {
			spec["skips"] = edges.Skips
		}
	}
	if skipRange == nil {
		return json.Marshal(csv) // The digests of published images depend on this very encoding.
	}
	if metadata, ok := csv["metadata"].(map[string]any); ok {
		annotations, _ := metadata["annotations"].(map[string]any)
		delete(annotations, "olm.skipRange")
		switch {
		case *skipRange == "":
		case annotations == nil:
			metadata["annotations"] = map[string]string{"olm.skipRange": *skipRange}
		default:
			annotations["olm.skipRange"] = *skipRange
		}
	}
	// Escaping would make a CSV with HTML in its description grow, perhaps past what a message may hold.
	return manifest.Encode(csv)
}
