package output

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
)

// FBCItems returns the items in each package's FBC file, by the package's name.
// The blobs that belong to no package have a file too, under the name fbc.Extras.
func (c *Content) FBCItems() guard.Files {
	files := guard.Files{}
	for _, member := range c.Curated().Packages() {
		if items := c.expressedItems(member); len(items) > 0 {
			files[member.Name] = items
		}
	}
	if len(c.Extras()) > 0 {
		data, _ := c.FBCFile(nil) // A failure to read is reported when the file is written.
		item := extrasItem(data)
		item.MayLackParts = slices.ContainsFunc(c.Evidence.Sources, func(s guard.SourceEvidence) bool { return s.NeverWhole })
		files[fbc.Extras] = []guard.Item{item}
	}
	return files
}

// extrasItem describes the file of extras by the sum of its bytes. That file records no origins, since they would change its blobs.
func extrasItem(data []byte) guard.Item {
	return guard.Item{Package: fbc.Extras, Digest: guard.ShortDigest(fmt.Sprintf("%x", sha256.Sum256(data)))}
}

// expressedItems returns a package's origins, less the bundles that FBC cannot express.
func (c *Content) expressedItems(member catalog.Member) []guard.Item {
	subset := member.FBC()
	if subset == nil {
		return nil
	}
	items := narrowed(c.Origins[member.Name], subset, hasContentOf)
	for i := range items {
		// The digest is from before any image was named anew, so that exports and published catalogs record the same.
		items[i].Digest = guard.ShortDigest(member.Digest())
	}
	return items
}

// narrowed returns some items with only those bundles that a package has, and that pass a test. It drops the items that have none.
func narrowed(items []guard.Item, pkg *catalog.Package, test func(item guard.Item, i int, bundle *catalog.Bundle) bool) []guard.Item {
	var left []guard.Item
	for _, item := range items {
		isLeft := func(i int) bool {
			return pkg.Bundle(item.Bundles[i]) != nil && test(item, i, pkg.Bundle(item.Bundles[i]))
		}
		if subset := item.Only(isLeft); len(subset.Bundles) > 0 {
			left = append(left, subset)
		}
	}
	return left
}

// hasContentOf tells a release's bundle from the earlier form that a catalog may retain under the same name.
func hasContentOf(item guard.Item, i int, bundle *catalog.Bundle) bool {
	return i >= len(item.Contents) || item.Contents[i] == guard.ShortContent(bundle.ContentID())
}

// FBCFile returns a package as JSON lines. Given nil, it returns the blobs that belong to no package.
func (c *Content) FBCFile(pkg *catalog.Package) ([]byte, error) {
	var lines bytes.Buffer
	var err error
	if pkg != nil {
		err = pkg.WriteFBC(&lines)
	} else {
		err = WriteExtras(&lines, c.Snapshot)
	}
	return lines.Bytes(), err
}

// WriteExtras writes the blobs that belong to no package, as JSON lines.
func WriteExtras(w io.Writer, snapshot *catalog.Snapshot) error {
	for _, extras := range snapshot.Extras() {
		if err := extras.WriteFBC(w); err != nil {
			return err
		}
	}
	return nil
}

// WithOrigins records a file's items in its first line, where ReadOrigins finds them.
func WithOrigins(lines []byte, origins []guard.Item) ([]byte, error) {
	if origins[0].Package == fbc.Extras {
		return lines, nil
	}
	end := bytes.Index(lines, []byte("}\n"))
	if end < 0 {
		return nil, errors.New("the package's FBC is not JSON lines")
	}
	encoded, err := json.Marshal(origins)
	return slices.Insert(lines, end, fmt.Appendf(nil, ",%q:%s", fbc.OriginsField, encoded)...), err
}

// ReadOrigins returns the items of a package's file. If the file records none, there is one for each of its bundles.
// One that is no FBC at all still counts as its package. Only a failure to read is an error.
func ReadOrigins(name string, file io.Reader) ([]guard.Item, error) {
	if name == fbc.Extras {
		data, err := io.ReadAll(file)
		return []guard.Item{extrasItem(data)}, err
	}
	var items []guard.Item
	for blobs := json.NewDecoder(file); ; {
		var blob struct {
			Schema, Name string
			Origins      []guard.Item `json:"catalogsyncOrigins"`
			Properties   []property.Property
		}
		err := blobs.Decode(&blob)
		_, badSyntax := errors.AsType[*json.SyntaxError](err)
		_, badType := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case badSyntax, badType, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			if items == nil {
				items = []guard.Item{{Package: name}}
			}
			return items, nil
		case err != nil:
			return nil, err
		case len(blob.Origins) > 0:
			return blob.Origins, nil
		case blob.Schema == fbc.SchemaBundle:
			items = append(items, guard.Item{Package: name, Bundles: []string{blob.Name}, Version: versionIn(blob.Properties)})
		}
	}
}

func versionIn(properties []property.Property) string {
	for _, p := range properties {
		var pkg property.Package
		if p.Type == property.TypePackage && json.Unmarshal(p.Value, &pkg) == nil {
			return pkg.Version
		}
	}
	return ""
}
