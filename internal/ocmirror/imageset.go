// Package ocmirror turns oc-mirror's ImageSetConfiguration into a config that selects the same bundles.
//
// The rules are those of oc-mirror's docs/features/filtering.md. Where that page and oc-mirror's releases disagree,
// the wider selection is taken, since a bundle too many costs room, and a bundle too few stops a cluster's upgrades.
package ocmirror

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

const (
	kind       = "ImageSetConfiguration"
	version1   = "mirror.openshift.io/v1alpha2"
	version2   = "mirror.openshift.io/v2alpha1"
	maxSetSize = limit.Bytes(1 << 20)
)

// imageSet has the keys of both versions. A node is a part that is only reported, and never read.
type imageSet struct {
	APIVersion    string    `yaml:"apiVersion"`
	Kind          string    `yaml:"kind"`
	ArchiveSize   yaml.Node `yaml:"archiveSize"`
	StorageConfig yaml.Node `yaml:"storageConfig"`
	Mirror        struct {
		Operators        []operator `yaml:"operators"`
		AdditionalImages []image    `yaml:"additionalImages"`
		BlockedImages    yaml.Node  `yaml:"blockedImages"`
		Platform         yaml.Node  `yaml:"platform"`
		Helm             yaml.Node  `yaml:"helm"`
		Samples          yaml.Node  `yaml:"samples"`
	} `yaml:"mirror"`
}

// operator is oc-mirror's word for one catalog and what is wanted of it.
type operator struct {
	Catalog          string          `yaml:"catalog"`
	Full             bool            `yaml:"full"`
	SkipDependencies bool            `yaml:"skipDependencies"`
	Packages         []wantedPackage `yaml:"packages"`
	TargetCatalog    string          `yaml:"targetCatalog"`
	TargetName       string          `yaml:"targetName"`
	TargetTag        string          `yaml:"targetTag"`
	SourceTemplate   string          `yaml:"targetCatalogSourceTemplate"`
}

type wantedPackage struct {
	Name           string          `yaml:"name"`
	DefaultChannel string          `yaml:"defaultChannel"`
	Channels       []wantedChannel `yaml:"channels"`
	Bounds         bounds          `yaml:",inline"`
	Bundles        yaml.Node       `yaml:"bundles"`
	Selectors      yaml.Node       `yaml:"selectors"`
}

type wantedChannel struct {
	Name   string `yaml:"name"`
	Bounds bounds `yaml:",inline"`
}

type bounds struct {
	MinVersion string `yaml:"minVersion"`
	MaxVersion string `yaml:"maxVersion"`
	MinBundle  string `yaml:"minBundle"`
}

type image struct {
	Name       string `yaml:"name"`
	TargetRepo string `yaml:"targetRepo"`
	TargetTag  string `yaml:"targetTag"`
}

// has reports whether a key is written with a value. `oc-mirror init` writes some with an empty one.
func has(node yaml.Node) bool {
	if node.Kind == yaml.ScalarNode {
		return node.Tag != "!!null"
	}
	return len(node.Content) > 0 || node.Alias != nil
}

func read(from io.Reader) (imageSet, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(maxSetSize)+1))
	if err != nil {
		return imageSet{}, err
	} else if len(data) > int(maxSetSize) {
		return imageSet{}, fmt.Errorf("it is larger than %s, so it is no %s", maxSetSize, kind)
	}
	documents := yaml.NewDecoder(bytes.NewReader(data))
	documents.KnownFields(true)
	var set imageSet
	err = documents.Decode(&set)
	mistakes, hasMistakes := errors.AsType[*yaml.TypeError](err)
	switch {
	case err != nil && !hasMistakes && !errors.Is(err, io.EOF):
		return set, manifest.ExplainSyntax(err, data)
	case set.Kind != kind:
		return set, fmt.Errorf("it is no file for oc-mirror to mirror by, which has `kind: %s`", kind)
	case set.APIVersion != version1 && set.APIVersion != version2:
		return set, fmt.Errorf("apiVersion %.80q is unknown; use %s or %s", set.APIVersion, version2, version1)
	case hasMistakes:
		return set, explain(mistakes)
	}
	return set, checkDocuments(data)
}

// checkDocuments finds what decoding drops in silence. A list whose only entry is empty would otherwise select everything.
func checkDocuments(data []byte) error {
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return manifest.ExplainSyntax(err, data)
		}
		root := document.Content[0]
		if !first && has(*root) {
			return fmt.Errorf("line %d: a second YAML document starts here; import each by itself", root.Line)
		}
		if empty := emptyEntryIn(root); empty != nil {
			return fmt.Errorf("line %d: an entry of a list is empty; fill it in, or remove it", empty.Line)
		}
	}
}

func emptyEntryIn(node *yaml.Node) *yaml.Node {
	for _, child := range node.Content {
		if node.Kind == yaml.SequenceNode && child.ShortTag() == "!!null" {
			return child
		}
		if empty := emptyEntryIn(child); empty != nil {
			return empty
		}
	}
	return nil
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type .*`)
	wrongShape = regexp.MustCompile(`cannot unmarshal .* into (\[\]|bool|string)?.*`)
	shapes     = map[string]string{"[]": `a list; start each entry with "- "`, "bool": "true or false", "string": "text", "": "a mapping"}
)

// explain puts the parser's errors in words that name none of our types.
func explain(mistakes *yaml.TypeError) error {
	var problems []error
	for _, text := range mistakes.Errors {
		text = unknownKey.ReplaceAllString(redact.Line(text), "$1: unknown key; check its spelling, its case and its indentation")
		if found := wrongShape.FindStringSubmatch(text); found != nil {
			text = strings.Replace(text, found[0], "must be "+shapes[found[1]], 1)
		}
		problems = append(problems, errors.New(text))
	}
	return errors.Join(problems...)
}
