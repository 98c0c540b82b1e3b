package compile

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/manifest"
)

// metadataFile is one of the files in a bundle's metadata folder.
type metadataFile struct {
	file        string
	annotations map[string]string
	// lists are checked only once a bundle takes them, since a Helm chart has `dependencies` too.
	lists []declaredList
	// unreadable is why a file that seems to hold dependencies did not parse.
	unreadable error
}

// declaredList is what a file has under `dependencies` or `properties`.
type declaredList struct {
	key  string
	json json.RawMessage
	// numbers are those in the list that YAML does not keep as they were written.
	numbers []manifest.Number
}

var mentionsDependencies = regexp.MustCompile(`(?m)^\W*dependencies\b|olm\.constraint|olm\.\w+\.required`)

func (r *reader) readMetadata(document manifest.Document) (metadataFile, error) {
	var found metadataFile
	var asText struct {
		Annotations manifest.Object
		Properties  any
	}
	if err := r.parser.DecodeText(document, &asText); err != nil {
		return found, err
	}
	if asText.Annotations[bundleformat.Package] != nil {
		found.annotations = map[string]string{}
		for _, key := range []string{bundleformat.Package, bundleformat.Channels, bundleformat.DefaultChannel, bundleformat.ChannelEdges} {
			text, isText := asText.Annotations[key].(string)
			found.annotations[key] = text
			if !isText && asText.Annotations[key] != nil {
				return found, fmt.Errorf("annotations.%s must be text", key)
			}
		}
		// Only `openshiftVersion` reads this, and reports a value that makes no sense.
		if versions := asText.Annotations[openShiftVersions]; versions != nil {
			found.annotations[openShiftVersions] = fmt.Sprint(versions)
		}
	}
	// This property is a version, so 4.30 must not become 4.3.
	written := manifest.Objects(manifest.Object{"properties": asText.Properties}, "properties")
	for i, p := range manifest.Objects(document.Object, "properties") {
		if number, isNumber := p["value"].(float64); isNumber && p["type"] == bundleformat.MaxOpenShiftVersion && fmt.Sprint(number) != written[i]["value"] {
			p["value"] = written[i]["value"]
		}
	}
	for _, key := range []string{"dependencies", "properties"} {
		if document.Object[key] == nil {
			continue
		}
		data, err := manifest.Encode(document.Object[key])
		if err != nil {
			return found, err
		}
		found.lists = append(found.lists, declaredList{key, data, document.ChangedNumbers(key)})
	}
	return found, nil
}

// declaredIn returns the dependencies and properties in a bundle's metadata folder.
func (c *compiler) declaredIn(folder string) []declaration {
	var declared []declaration
	firstWith := map[string]string{}
	for _, meta := range c.metadataIn[folder] {
		if meta.unreadable != nil {
			c.AddAbout(finding.Subject{File: meta.file, CausedBy: meta.file}, finding.InvalidDependency,
				"%s does not parse, so the bundle's dependencies are unknown: %v", meta.file, meta.unreadable)
		}
		for _, list := range meta.lists {
			entries := c.entriesOf(meta.file, list)
			if first := firstWith[list.key]; first != "" && len(entries) > 0 {
				c.AddAt(meta.file, finding.DiffersFromOpm, "its `%s` are served too, while opm reads only the first list, in %s", list.key, first)
			} else if len(entries) > 0 {
				firstWith[list.key] = meta.file
			}
			declared = append(declared, entries...)
		}
	}
	return declared
}

func (c *compiler) entriesOf(file string, list declaredList) []declaration {
	dependency := list.key == "dependencies"
	var entries []json.RawMessage
	if err := json.Unmarshal(list.json, &entries); err != nil && string(list.json) != "{}" {
		if dependency || mentionsDependencies.Match(list.json) {
			c.AddAt(file, finding.InvalidDependency, "`%s` must be a list; start each entry with a dash", list.key)
		} else {
			c.AddAt(file, finding.InvalidProperties, "`%s` is left out: it must be a list; start each entry with a dash", list.key)
		}
	}
	for _, number := range list.numbers {
		c.AddAt(file, finding.AmbiguousValue, "%s is written %s, which opm reads as the number %s; put it in quotes if it is text",
			number.Key, number.Written, number.Read)
	}
	declared := make([]declaration, len(entries))
	for i, entry := range entries {
		declared[i] = declaration{file, fmt.Sprintf("%s[%d]", list.key, i), dependency, entry}
	}
	return declared
}

// metadataFolderOf returns the folder that describes a CSV's bundle, or "" if the CSV is not in the bundle format.
func metadataFolderOf(csv object) string {
	if folder := path.Dir(csv.file); path.Base(folder) == "manifests" {
		return path.Join(path.Dir(folder), "metadata")
	}
	return ""
}

// reportStrayLists reports dependencies and properties that lie among a bundle's manifests, where no reader looks for them.
func (c *compiler) reportStrayLists(csv object, metadataFolder string) {
	if folder := path.Dir(csv.file); folder != metadataFolder {
		for _, meta := range c.metadataIn[folder] {
			for _, list := range meta.lists {
				c.AddAt(meta.file, finding.InvalidProperties, "`%s` is left out: it counts only in a bundle's metadata folder", list.key)
			}
		}
	}
}
