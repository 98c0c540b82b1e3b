package export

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

// FBCItems returns a package's origins, less the bundles that FBC cannot express. There are none if it can express nothing.
func (c *Content) FBCItems(member catalog.Member) []guard.Item {
	subset := member.FBC()
	if subset == nil {
		return nil
	}
	expressed := make(map[string]bool, len(subset.Bundles))
	for _, bundle := range subset.Bundles {
		expressed[bundle.Name] = true
	}
	// The digest is from before any image was named anew, so that exports and published catalogs record the same.
	curated, _ := c.Curated.Package(member.Name)
	var items []guard.Item
	for _, origin := range c.Origins[member.Name] {
		item := origin.Only(expressed)
		item.Digest = guard.ShortDigest(curated.Digest())
		if len(item.Bundles) > 0 {
			items = append(items, item)
		}
	}
	return items
}

// WithOrigins returns what WriteFBC wrote of a package, with its origins in the first line.
func WithOrigins(lines []byte, origins []guard.Item) ([]byte, error) {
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
		sum := sha256.New()
		_, err := io.Copy(sum, file)
		return []guard.Item{extrasItem(sum)}, err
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
