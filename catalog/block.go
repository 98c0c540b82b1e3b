package catalog

// Block is a rule's `block` on its way to later stages, which must not retain what it names.
type Block struct {
	// Catalog has the rule, and Rule is the rule's position there.
	Catalog string `json:"catalog"`
	Rule    int    `json:"rule"`
	// Package is a name or a glob.
	Package    string   `json:"package"`
	InChannels []string `json:"inChannels,omitempty"`
	Versions   []string `json:"versions"`
	// NotFor has the sources that the block has no say over, since it came to a catalog with another of its sources.
	NotFor []string `json:"notFor,omitempty"`
}
