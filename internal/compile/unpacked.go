package compile

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// This file holds a bundle's image against what OLM would unpack from it. OLM's cpb finds the manifests through annotations.yaml.
// opm's loader then puts every file of the two folders in a ConfigMap, whatever its name, and takes the first document of each as an object.
// cpb hands the loader only annotations.yaml of metadata/. The rest of that folder is checked too, since the loader reads it when it is run alone.

// mismatch is a way in which OLM would get something else from an image than the objects that were checked.
type mismatch struct {
	file, reason string
	// sum stands for what OLM would get, if that may be more than was checked.
	sum []byte
}

// checkImage reports whether OLM must be kept from the bundle's image. The sums are of what else it would find there.
func (c *compiler) checkImage() (misread bool, sums [][]byte) {
	mismatches := c.imageMismatches()
	for _, each := range mismatches {
		c.AddAbout(finding.Subject{File: each.file}, finding.DiffersFromOpm, "%s, so the bundle is served inline, with only the manifests that were checked",
			each.reason)
		if each.sum != nil {
			sums = append(sums, each.sum)
		}
	}
	return len(mismatches) > 0, sums
}

func (c *compiler) imageMismatches() []mismatch {
	inManifests := lists.Filter(c.objects, func(o object) bool { return path.Dir(o.file) == "manifests" })
	objectsIn := lists.Group(inManifests, func(o object) string { return o.file })
	var mismatches []mismatch
	parser := &manifest.Parser{Limits: c.options.Limits}
	for _, file := range c.imageFiles {
		switch ours := objectsIn[file.Path]; {
		case file.Path == bundleformat.HazardsFile:
			for hazard := range strings.Lines(string(file.Data)) {
				mismatches = append(mismatches, mismatch{"", strings.TrimSpace(hazard), sumOf([]byte(hazard))})
			}
		case len(ours) > 1:
			// checkManifestFiles reports this.
		case len(ours) == 1 && ours[0].alone:
		case len(ours) == 0 && !isSafeToDecode(parser, file.Data):
			mismatches = append(mismatches, mismatch{file.Path, fmt.Sprintf("%s may hold an object that OLM would apply", file.Path), sumOf(file.Data)})
		default:
			mismatches = append(mismatches, compareWithOLM(file, ours)...)
		}
		if file.Path == bundleformat.AnnotationsFile {
			mismatches = append(mismatches, checkManifestsAnnotation(file)...)
		}
	}
	nested := slices.IndexFunc(c.imageFiles, func(file archive.File) bool { return strings.HasPrefix(path.Dir(file.Path), "manifests/") })
	if nested >= 0 {
		folder := path.Dir(c.imageFiles[nested].Path)
		mismatches = append(mismatches, mismatch{file: folder, reason: "OLM cannot unpack the folder " + folder})
	}
	return append(mismatches, c.keyCollisions(objectsIn)...)
}

// compareWithOLM decodes a file as OLM does. ours has the object that the bundle takes from it, if there is one.
func compareWithOLM(file archive.File, ours []object) []mismatch {
	var theirs unstructured.Unstructured
	err := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(file.Data), 30).Decode(&theirs)
	if err != nil || theirs.Object == nil {
		if len(ours) == 0 {
			return nil
		}
		return []mismatch{{file: file.Path, reason: fmt.Sprintf("OLM would not find %s %s in %s", ours[0].kind, ours[0].name, file.Path)}}
	}
	encoded, _ := manifest.Encode(theirs.Object) // It was decoded from JSON.
	sum := sumOf(encoded)
	switch {
	case len(ours) == 0:
		return []mismatch{{file.Path, fmt.Sprintf("OLM could also apply %s %q from %s", theirs.GetKind(), theirs.GetName(), file.Path), sum}}
	case ours[0].converted || bytes.Equal(sum, ours[0].Sum[:]):
		return nil
	}
	return []mismatch{{file.Path, fmt.Sprintf("OLM would read %s in another way, as %s %q", file.Path, theirs.GetKind(), theirs.GetName()), sum}}
}

var anchor = regexp.MustCompile(`&\x00?[\w-]`)

// isSafeToDecode holds a file against the limits, which OLM's decoder does not have. Aliases are counted only in a file that parses.
func isSafeToDecode(parser *manifest.Parser, data []byte) bool {
	_, err := parser.Parse(data)
	mayHaveAliases := bytes.Contains(data, []byte("*")) && anchor.Match(data)
	return err == nil || (!limit.IsExceeded(err) && !mayHaveAliases)
}

// checkManifestsAnnotation reads annotations.yaml as cpb does.
func checkManifestsAnnotation(file archive.File) []mismatch {
	var metadata struct{ Annotations map[string]string }
	if err := yaml.Unmarshal(file.Data, &metadata); err != nil || metadata.Annotations == nil {
		return []mismatch{{file: file.Path, reason: fmt.Sprintf("OLM cannot read %s, whose annotations must all be text and be set once", file.Path)}}
	}
	folder, named := metadata.Annotations[bundleformat.Manifests]
	if !named || slices.Contains([]string{"manifests", "./manifests", "/manifests"}, strings.TrimRight(folder, "/")) {
		return nil
	}
	return []mismatch{{file.Path, fmt.Sprintf("%s sends OLM to %q for the manifests", file.Path, folder), sumOf([]byte(folder))}}
}

var notInConfigMapKey = regexp.MustCompile(`[^-A-Za-z0-9_.]`)

// keyCollisions finds the manifests that another file could overwrite, since both folders go into one ConfigMap.
func (c *compiler) keyCollisions(objectsIn map[string][]object) []mismatch {
	var mismatches []mismatch
	fileWithKey := map[string]string{}
	for _, file := range c.imageFiles {
		if strings.Count(file.Path, "/") != 1 {
			continue
		}
		key := notInConfigMapKey.ReplaceAllString(path.Base(file.Path), "-")
		if earlier := fileWithKey[key]; len(objectsIn[earlier]) > 0 {
			mismatches = append(mismatches, mismatch{file: earlier, reason: fmt.Sprintf("OLM would overwrite %s with %s", earlier, file.Path)})
		}
		fileWithKey[key] = file.Path
	}
	return mismatches
}

func sumOf(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:]
}
