package compile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/operator-framework/operator-registry/alpha/model"

	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/compile/convert"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

const (
	csvKind = "ClusterServiceVersion"
	crdKind = "CustomResourceDefinition"
	crdV1   = "apiextensions.k8s.io/v1"
)

// object is a Kubernetes manifest, ready to serve.
type object struct {
	file                   string
	apiVersion, kind, name string
	// Content is its JSON.
	artifact.Content
	converted bool
	// alone is set if the object is all of its file, in YAML that every parser reads in the same way.
	alone    bool
	loosened []string
	// repair says what was changed so that OLM can read the object, and flaw why Kubernetes would refuse it.
	repair, flaw string
	crd          crd
	csv          *csv
	// unconvertedSum stands in for sum where that depends on whether objects are converted.
	unconvertedSum []byte
	// trimmed, if it is set, keeps a CRD without its descriptions for all the bundles that share the CRD.
	trimmed *atomic.Pointer[artifact.Content]
}

// subject is for a note about a CSV. pkg is empty where no package is known.
func (o object) subject(pkg string) finding.Subject {
	return finding.Subject{Package: pkg, Bundle: o.name, Version: o.csv.version, File: o.file}
}

// detach gives an object its own copy of each name. They were cut from the text of its file, and would keep all of that in memory.
func (o *object) detach() {
	o.apiVersion, o.kind, o.name = strings.Clone(o.apiVersion), strings.Clone(o.kind), strings.Clone(o.name)
	for i := range o.crd.provides {
		gvk := &o.crd.provides[i]
		gvk.Group, gvk.Kind, gvk.Version = strings.Clone(gvk.Group), strings.Clone(gvk.Kind), strings.Clone(gvk.Version)
	}
	for i, version := range o.crd.unserved {
		o.crd.unserved[i] = strings.Clone(version)
	}
}

type packageFile struct {
	file           string
	PackageName    string `json:"packageName"`
	DefaultChannel string `json:"defaultChannel"`
	Channels       []struct {
		Name       string `json:"name"`
		CurrentCSV string `json:"currentCSV"`
	} `json:"channels"`
}

// contents is what files hold. A document is known by what is in it, never by its file's name.
type contents struct {
	objects  []object
	packages []packageFile
	metadata []metadataFile
	// leftOut has the manifests that cannot be read.
	leftOut []leftOutFile
	// repeatedKeys are those of one file whose earlier value was lost.
	repeatedKeys []string
	// unknown counts the documents of one file that are nothing that a package holds.
	unknown int
}

func (c contents) documents() int { return len(c.objects) + len(c.packages) + len(c.metadata) }

type reader struct {
	*finding.Report
	parser  manifest.Parser
	convert bool
	memo    *Memo
}

func (r *reader) readAll(files []archive.File) contents {
	var all contents
	count := 0
	// Most versions of a package repeat the CRDs of the one before.
	parsed := map[[sha256.Size]byte]contents{}
	for _, file := range files {
		sum := sha256.Sum256(file.Data)
		found, seen := parsed[sum]
		if !seen {
			var err error
			if found, err = r.readFile(sum, file.Data); err != nil {
				if r.unreadable(file, err) {
					all.leftOut = append(all.leftOut, leftOutFile{file, err})
				}
				if path.Base(file.Path) == "dependencies.yaml" || (path.Base(path.Dir(file.Path)) == "metadata" && mentionsDependencies.Match(file.Data)) {
					all.metadata = append(all.metadata, metadataFile{file: file.Path, unreadable: err})
				}
				continue
			}
			parsed[sum] = found
			if len(found.repeatedKeys) > 0 && found.documents() > 0 {
				r.AddAt(file.Path, finding.AmbiguousValue, "a key is set twice, and only its last value counts: %s", redact.FirstFew(found.repeatedKeys))
			}
		}
		if found.unknown > 0 && path.Base(path.Dir(file.Path)) == "manifests" {
			r.AddAt(file.Path, finding.UnreadableFile, "a document is left out, since it has no `kind` (keys are case-sensitive)")
		}
		count += found.documents()
		if count > r.parser.Limits.Files {
			r.AddAt(file.Path, finding.LimitExceeded, "the number of manifests %v", limit.Exceeded("files", r.parser.Limits.Files))
			break
		}
		for _, o := range found.objects {
			o.file = file.Path
			all.objects = append(all.objects, o)
		}
		for _, p := range found.packages {
			p.file = file.Path
			all.packages = append(all.packages, p)
		}
		for _, m := range found.metadata {
			m.file = file.Path
			all.metadata = append(all.metadata, m)
		}
	}
	return all
}

func (r *reader) readFile(sum [sha256.Size]byte, data []byte) (contents, error) {
	key := memoKey{sum, r.parser.Limits, r.convert}
	found, remembered := r.memo.get(key)
	if remembered {
		return found, nil
	}
	expanded := r.parser.Expanded
	err := r.read(data, &found)
	// A file with aliases must count against each release's allowance, so it is read each time.
	if err == nil && r.parser.Expanded == expanded {
		r.memo.add(key, found)
	}
	return found, err
}

// unreadable reports a file that cannot be read, and whether it was meant to be a manifest.
func (r *reader) unreadable(file archive.File, err error) (isManifest bool) {
	// READMEs and icons are not YAML, and were never meant to be.
	isManifest = slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Path))) ||
		(path.Ext(file.Path) == "" && bytes.Contains(file.Data, []byte("apiVersion")))
	if limit.IsExceeded(err) {
		r.AddAt(file.Path, finding.LimitExceeded, "%v", err)
	} else if isManifest {
		r.AddAbout(finding.Subject{File: file.Path}, finding.UnreadableFile, "%s", leftOutFile{file, err})
	}
	return isManifest
}

func (r *reader) read(data []byte, into *contents) error {
	documents, err := r.parser.Parse(data)
	if err != nil {
		return err
	}
	for _, document := range documents {
		into.repeatedKeys = append(into.repeatedKeys, document.RepeatedKeys...)
		if err := r.classify(document, into); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) classify(document manifest.Document, into *contents) error {
	fields := document.Object
	switch {
	case manifest.Field[string](fields, "data", "clusterServiceVersions") != "":
		return r.readSingleFile(manifest.Field[manifest.Object](fields, "data"), into)
	case fields["kind"] == "List":
		for _, item := range manifest.Objects(fields, "items") {
			if err := r.readObject(item, false, into); err != nil {
				return err
			}
		}
	case hasKey(fields, "packageName"), fields["kind"] == nil && fields["channels"] != nil && fields["defaultChannel"] != nil:
		var found packageFile
		err := r.parser.DecodeText(document, &found)
		into.packages = append(into.packages, found)
		return err
	case fields["kind"] == "Kustomization":
	case fields["kind"] != nil:
		return r.readObject(fields, document.Alone, into)
	case hasKey(fields, "apiVersion") && hasKey(fields, "metadata"):
		return errors.New("a manifest has no `kind` (keys are case-sensitive)")
	case manifest.Field[any](fields, "annotations", bundleformat.Package) != nil, fields["dependencies"] != nil, fields["properties"] != nil:
		found, err := r.readMetadata(document)
		into.metadata = append(into.metadata, found)
		return err
	case len(fields) > 0:
		into.unknown++
	}
	return nil
}

// hasKey ignores case, as marketplace's decoder did.
func hasKey(fields manifest.Object, want string) bool {
	for key := range fields {
		if strings.EqualFold(key, want) {
			return true
		}
	}
	return false
}

// readSingleFile reads operator-courier's flat bundle.yaml, whose values are YAML lists inside strings.
func (r *reader) readSingleFile(data manifest.Object, into *contents) error {
	for _, key := range []string{"packages", "clusterServiceVersions", "customResourceDefinitions"} {
		if err := r.read([]byte(manifest.Field[string](data, key)), into); err != nil {
			return fmt.Errorf("data.%s: %w", key, err)
		}
	}
	for i := range into.objects {
		into.objects[i].alone = false
	}
	return nil
}

func (r *reader) readObject(fields manifest.Object, alone bool, into *contents) error {
	o := object{kind: manifest.Field[string](fields, "kind"), name: manifest.Field[string](fields, "metadata", "name"), alone: alone}
	if o.kind == "" || o.name == "" {
		return errors.New("a manifest must have text in `kind` and `metadata.name`")
	}
	switch o.kind {
	case crdKind:
		o.crd = readCRD(fields)
		o.trimmed = new(atomic.Pointer[artifact.Content])
	case csvKind:
		o.repair = repairRelease(fields)
		o.converted = o.repair != ""
		// opm and the CSV's own schema share this rule.
		if _, err := model.NewRelease(manifest.Field[string](fields, "spec", "release")); err != nil {
			return fmt.Errorf("CSV %s: spec.release: %w", o.name, err)
		}
	}
	o.unconvertedSum = sumBeforeConversion(fields)
	if r.convert && !o.converted {
		o.converted, o.loosened = convert.Object(fields)
	}
	o.apiVersion = manifest.Field[string](fields, "apiVersion")
	o.flaw = objectFlaw(o, fields)
	encoded, err := manifest.Encode(fields)
	if err != nil {
		return fmt.Errorf("%s %s: %w", o.kind, o.name, err)
	}
	o.Content = artifact.NewContent(encoded)
	if o.kind == csvKind {
		if o.csv, err = readCSV(o.name, o.Data); err != nil {
			return fmt.Errorf("CSV %s: %w", o.name, err)
		}
	}
	o.detach()
	into.objects = append(into.objects, o)
	return nil
}
