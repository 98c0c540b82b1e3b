package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/guard"
)

// originsField is the field of an olm.package in which an output records where the package came from. Unlike a
// property or a blob of its own, opm drops it. Unlike a file of its own, it is written in one step with the package.
const originsField = "catalogsyncOrigins"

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
	var items []guard.Item
	for _, item := range c.Origins[member.Name] {
		if item.Bundles = slices.DeleteFunc(slices.Clone(item.Bundles), func(name string) bool { return !expressed[name] }); len(item.Bundles) > 0 {
			items = append(items, item)
		}
	}
	return items
}

// WithOrigins returns what WriteFBC wrote of a package, with its origins in the first line.
func WithOrigins(fbc []byte, origins []guard.Item) ([]byte, error) {
	end := bytes.Index(fbc, []byte("}\n"))
	if end < 0 {
		return nil, errors.New("the package's FBC is not JSON lines")
	}
	encoded, err := json.Marshal(origins)
	return slices.Insert(fbc, end, fmt.Appendf(nil, ",%q:%s", originsField, encoded)...), err
}

// ReadOrigins returns the items of a package's file. If the file records none, there is one for each of its bundles.
// One that is no FBC at all still counts as its package. Only a failure to read is an error.
func ReadOrigins(name string, file io.Reader) ([]guard.Item, error) {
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
		case blob.Schema == "olm.bundle":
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
