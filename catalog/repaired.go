package catalog

import (
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
)

// repairedEntry returns the entry whose edges a bundle's inline CSV must be given in an FBC, or nil if the CSV stays as it is.
// There, one CSV stands for all channels, so it follows the default channel, or else the first that has it.
func (p *Package) repairedEntry(bundle *Bundle) *Entry {
	entry := p.Channel(p.DefaultChannel).Entry(bundle.Name)
	for i := 0; entry == nil; i++ {
		entry = p.Channels[i].Entry(bundle.Name)
	}
	if !entry.Repaired {
		return nil
	}
	return entry
}

// writeRepaired writes an inline bundle whose CSV has the entry's edges.
func (e *Entry) writeRepaired(w io.Writer, pkg string) error {
	bundle := e.Bundle
	line := fbc.Bundle{Schema: fbc.SchemaBundle, Name: bundle.Name, Package: pkg}
	if err := bundle.fill(&line); err != nil {
		return err
	}
	// The CSV is the first of the objects.
	if i := slices.IndexFunc(line.Properties, func(p property.Property) bool { return p.Type == property.TypeBundleObject }); i >= 0 {
		csv, err := bundle.CSV()
		if err == nil {
			csv, err = bundleformat.WithEdges(csv, bundleformat.Edges{Replaces: e.Replaces, Skips: e.Skips}, &e.SkipRange)
		}
		if err != nil {
			return err
		}
		line.Properties[i] = property.MustBuildBundleObject(csv)
	}
	return writeLines(w, line)
}
