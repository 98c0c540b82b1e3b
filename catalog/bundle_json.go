package catalog

import (
	"encoding/json"

	"catalogsync/internal/artifact"
)

// bundleFields is a Bundle without its methods.
type bundleFields Bundle

type bundleJSON struct {
	*bundleFields
	Needs artifact.Needs `json:"needs,omitzero"`
}

// MarshalJSON adds the bundle's needs to its exported fields.
func (b *Bundle) MarshalJSON() ([]byte, error) {
	return json.Marshal(bundleJSON{(*bundleFields)(b), b.needs})
}

// UnmarshalJSON gives a bundle that has no manifests and no properties to read.
func (b *Bundle) UnmarshalJSON(data []byte) error {
	decoded := bundleJSON{bundleFields: (*bundleFields)(b)}
	err := json.Unmarshal(data, &decoded)
	b.needs = decoded.Needs
	return err
}
