package output

import (
	"bytes"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/compile"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/limit"
)

// WithoutBlocked takes what is blocked out of a package's FBC file that an output keeps, and repairs its graph.
// It returns the file with its items, and no items if nothing is left.
func WithoutBlocked(data []byte, items []guard.Item, evidence guard.Evidence) ([]byte, []guard.Item, error) {
	blocks := curate.BlocksOn(evidence.Blocks, items[0].Source, items[0].Package)
	if len(blocks) == 0 || items[0].Package == fbc.Extras {
		return data, items, nil
	}
	pkg := readPackage(items[0].Package, data)
	if pkg == nil {
		// Nothing can be cut from a file that is no valid package, so it goes as a whole if it has a blocked bundle.
		if slices.ContainsFunc(items, func(item guard.Item) bool { return evidence.CountBlocked(item) > 0 }) {
			return nil, nil, nil
		}
		return data, items, nil
	}
	left := curate.WithoutBlocked(pkg, blocks)
	if left == pkg {
		return data, items, nil
	} else if left == nil || left.FBC() == nil {
		return nil, nil, nil
	}
	var lines bytes.Buffer
	if err := left.WriteFBC(&lines); err != nil {
		return data, items, err
	}
	items = narrowed(items, left.FBC(), func(guard.Item, int, *catalog.Bundle) bool { return true })
	if len(items) == 0 {
		items = []guard.Item{{Package: pkg.Name}}
	}
	data, err := WithOrigins(lines.Bytes(), items)
	return data, items, err
}

// readPackage compiles a package's FBC file. It returns nil unless that holds that package, and it is valid.
func readPackage(name string, data []byte) *catalog.Package {
	files, err := fbc.StoredFiles(data)
	if err != nil {
		return nil
	}
	// The file is in memory already, and its source may have had higher limits.
	limits := limit.Default()
	limits.UnpackedSize += limit.Bytes(len(data))
	draft, err := compile.Published(name, files, limits)
	if err != nil {
		return nil
	}
	artifact, err := catalog.Load(draft.Index, draft)
	if err != nil {
		return nil
	}
	return artifact.Package(name)
}
