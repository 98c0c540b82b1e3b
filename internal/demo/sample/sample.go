// Package sample writes small operators that OLM can install, for the demo and the tests.
package sample

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path"
	"strings"
	"text/template"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/lists"
)

//go:embed *.tmpl
var sources embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": func(value any) (string, error) {
		data, err := json.Marshal(value)
		return string(data), err
	},
}).ParseFS(sources, "*.tmpl"))

// Operator is a package. Each version owns the API NAME.example.com/v1 Widget.
type Operator struct {
	Name string
	// These four have defaults that follow from the name.
	DisplayName, Summary, ServiceAccount, IconSVG string
	// The first channel is the default.
	Channels []Channel
	Versions []Version
	// Extra files are added as they are, by their path under the top folder.
	Extra []archive.File
}

// Channel has its head by version.
type Channel struct{ Name, Head string }

// Version is a bundle. Its edges name versions, or else whole CSV names.
type Version struct {
	Version, Replaces, SkipRange string
	Skips                        []string
	// Reads has resources of the core group that it may read in the whole cluster.
	Reads []string
	// Image is what the operator runs. By default it is on a host that does not exist.
	Image string
}

// New returns an operator with one channel, stable, in which each version replaces the one before.
func New(name string, versions ...string) Operator {
	operator := Operator{Name: name, Channels: []Channel{{"stable", versions[len(versions)-1]}}}
	previous := ""
	for _, version := range versions {
		operator.Versions = append(operator.Versions, Version{Version: version, Replaces: previous})
		previous = version
	}
	return operator
}

// CSV returns the name of a version's CSV.
func (o Operator) CSV(version string) string {
	if version == "" || version[0] < '0' || version[0] > '9' {
		return version
	}
	return o.Name + ".v" + version
}

// Files returns the nested layout: a package file, and a folder for each version.
func (o Operator) Files() []archive.File {
	pkg := fmt.Appendf(nil, "packageName: %q\ndefaultChannel: %q\nchannels:\n", o.Name, o.Channels[0].Name)
	for _, channel := range o.Channels {
		pkg = fmt.Appendf(pkg, "  - name: %q\n    currentCSV: %q\n", channel.Name, o.CSV(channel.Head))
	}
	files := []archive.File{{Path: "package.yaml", Data: pkg}}
	for _, version := range o.Versions {
		files = append(files, o.manifests(version.Version, version)...)
	}
	return append(files, o.Extra...)
}

// Bundle returns one version in the bundle format. The first channel is named as the default.
func (o Operator) Bundle(version Version, channels ...string) []archive.File {
	annotations := fmt.Appendf(nil, "annotations:\n  %s: registry+v1\n  %s: %q\n  %s: %q\n  %s: %q\n", bundleformat.MediaType,
		bundleformat.Package, o.Name, bundleformat.Channels, strings.Join(channels, ","), bundleformat.DefaultChannel, channels[0])
	return append(o.manifests("manifests", version), archive.File{Path: bundleformat.AnnotationsFile, Data: annotations})
}

// Blob returns the operator as it would be pushed.
func (o Operator) Blob() []byte { return Pack(o.Name+"-sample", o.Files()) }

// Pack returns a tar.gz with the files under one top folder.
func Pack(top string, files []archive.File) []byte {
	nested := lists.Map(files, func(file archive.File) archive.File {
		return archive.File{Path: path.Join(top, file.Path), Data: file.Data}
	})
	blob, _, err := archive.Pack(nested)
	if err != nil {
		panic(err) // Only a path that tar cannot hold gets here.
	}
	return blob
}

type view struct {
	Operator
	Version                                         Version
	CSVName, ReplacesName, Group, Account, IconData string
	SkipRange, Image                                string
	SkipNames                                       []string
}

func (o Operator) manifests(folder string, version Version) []archive.File {
	o.DisplayName = cmp.Or(o.DisplayName, o.Name)
	o.Summary = cmp.Or(o.Summary, "A sample operator.")
	icon := cmp.Or(o.IconSVG, fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 48 48">`+
		`<rect width="48" height="48" rx="10" fill="hsl(%d,55%%,45%%)"/>`+
		`<text x="24" y="33" font-family="sans-serif" font-size="26" text-anchor="middle" fill="#fff">%s</text></svg>`,
		crc32.ChecksumIEEE([]byte(o.Name))%360, template.HTMLEscapeString(strings.ToUpper(o.Name[:1]))))
	v := view{
		Operator: o, Version: version, CSVName: o.CSV(version.Version), ReplacesName: o.CSV(version.Replaces), SkipRange: version.SkipRange,
		Group: o.Name + ".example.com", Account: cmp.Or(o.ServiceAccount, o.Name), IconData: base64.StdEncoding.EncodeToString([]byte(icon)),
	}
	v.Image = cmp.Or(version.Image, "registry.example.com/samples/"+o.Name+":v"+version.Version)
	v.SkipNames = lists.Map(version.Skips, o.CSV)
	var files []archive.File
	for _, name := range []string{"csv.yaml", "crd.yaml"} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, name+".tmpl", v); err != nil {
			panic(err) // The templates are ours, and take any text.
		}
		files = append(files, archive.File{Path: path.Join(folder, name), Data: text.Bytes()})
	}
	return files
}
