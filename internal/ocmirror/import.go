package ocmirror

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"go.yaml.in/yaml/v3"

	"catalogsync/config"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
)

// Result is an imported config.
type Result struct {
	// Config starts with the notes, as comments.
	Config []byte
	// Notes say what is left to oc-mirror, and where the config does something else than the file asked for.
	Notes []string
}

// These are the parts of a config that an import writes. Those of package config would print every key that is not set.
type (
	written struct {
		Registries []registry `yaml:"registries,omitempty"`
		Sources    []source   `yaml:"sources"`
		Catalogs   []catalog  `yaml:"catalogs"`
	}
	registry struct {
		Host string `yaml:"host"`
	}
	source struct {
		Name     string `yaml:"name"`
		Type     string `yaml:"type"`
		Image    string `yaml:"image"`
		Announce bool   `yaml:"announce"`
	}
	catalog struct {
		Name         string   `yaml:"name"`
		Sources      []string `yaml:"sources,flow"`
		Packages     []string `yaml:"packages,omitempty"`
		Rules        []rule   `yaml:"rules,omitempty"`
		Dependencies string   `yaml:"dependencies,omitempty"`
		Mirror       mirror   `yaml:"mirror,omitempty"`
		Publish      publish  `yaml:"publish,omitempty"`
	}
	mirror struct {
		To               string   `yaml:"to"`
		AdditionalImages []string `yaml:"additionalImages,omitempty"`
	}
	publish struct {
		Repository string   `yaml:"repository"`
		Tags       []string `yaml:"tags,flow"`
	}
)

type importer struct {
	set imageSet
	// to is the mirror, or empty.
	to       string
	config   written
	names    map[string]bool
	notes    []string
	problems []error
}

// Import reads an ImageSetConfiguration. to is the registry that oc-mirror was given to copy to. If it is empty, the config only selects.
// The error has a line for each problem.
func Import(from io.Reader, to string) (Result, error) {
	set, err := read(from)
	if err != nil {
		return Result{}, err
	}
	im := &importer{set: set, to: imageref.TrimPrefix(to), names: map[string]bool{}}
	for i, each := range set.Mirror.Operators {
		im.addCatalog(fmt.Sprintf("mirror.operators[%d]", i), each)
	}
	if len(im.problems) == 0 && len(im.config.Catalogs) == 0 {
		return Result{}, errors.New("mirror.operators names no catalog in a registry, so all that the file asks for stays with oc-mirror")
	}
	additional := im.additionalImages()
	if err := errors.Join(im.problems...); err != nil {
		return Result{}, err
	}
	im.addMirror(additional)
	im.noteTheRest()
	return im.result()
}

func (im *importer) note(key, format string, args ...any) {
	im.notes = append(im.notes, redact.Line(key+": "+fmt.Sprintf(format, args...)))
}

func (im *importer) require(ok bool, key, format string, args ...any) {
	if !ok {
		im.problems = append(im.problems, errors.New(redact.Line(key+": "+fmt.Sprintf(format, args...))))
	}
}

// imageAt returns an image's whole name, or nil if no registry has it. It never quotes the text, which may hold a password.
func (im *importer) imageAt(key, text string) reference.Named {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "oci:") {
		im.note(key, "an OCI layout on disk is left out; push it to a registry, and name it there")
		return nil
	}
	named, err := reference.ParseDockerRef(strings.TrimPrefix(text, "docker://"))
	im.require(err == nil, key, "must name an image, such as registry.example.com/team/name:v1")
	if err != nil {
		return nil
	}
	return named
}

func (im *importer) addCatalog(key string, wanted operator) {
	index := im.imageAt(key+".catalog", wanted.Catalog)
	if index == nil {
		return
	}
	repository, tag := reference.Path(index), "latest"
	if tagged, isTagged := index.(reference.Tagged); isTagged {
		tag = tagged.Tag()
	}
	if wanted.TargetName != "" {
		repository = path.Join(path.Dir(repository), wanted.TargetName)
	}
	repository, tag = cmp.Or(wanted.TargetCatalog, repository), cmp.Or(wanted.TargetTag, tag)

	c := catalog{Name: im.newName(path.Base(repository), tag)}
	c.Sources = []string{im.sourceFor(index, c.Name)}
	im.selectBundles(key, wanted, &c)
	if im.to != "" {
		c.Mirror.To = im.to
		c.Publish = publish{im.newRepository(key, repository, c.Name), []string{tag}}
	}
	if wanted.SourceTemplate != "" {
		im.note(key+".targetCatalogSourceTemplate", "is left out; a catalog takes displayName, publisher and targetNamespace")
	}
	im.config.Catalogs = append(im.config.Catalogs, c)
}

// sourceFor returns the name of the source that follows an index. It is not announced, or OLM would install from it what the catalog leaves out.
func (im *importer) sourceFor(index reference.Named, catalog string) string {
	if i := slices.IndexFunc(im.config.Sources, func(s source) bool { return s.Image == index.String() }); i >= 0 {
		return im.config.Sources[i].Name
	}
	added := source{Name: im.newName(catalog+"-upstream", ""), Type: config.TypeFBC, Image: index.String()}
	im.config.Sources = append(im.config.Sources, added)
	return added.Name
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// newName returns a DNS label that nothing else has. It adds the tag, and then a number, only if it must.
func (im *importer) newName(base, tag string) string {
	label := func(text string) string {
		const room = 56
		text = notInAName.ReplaceAllString(strings.ToLower(text), "-")
		return strings.Trim(text[:min(len(text), room)], "-")
	}
	name := label(base)
	if im.names[name] {
		name = label(base + "-" + tag)
	}
	for stem, n := name, 2; im.names[name] || name == "localhost"; n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	im.names[name] = true
	return name
}

// newRepository returns where a catalog is published. oc-mirror keeps two tags of one index in one repository, where each catalog needs its own.
func (im *importer) newRepository(key, wanted, name string) string {
	repository := im.to + "/" + wanted
	if slices.ContainsFunc(im.config.Catalogs, func(c catalog) bool { return c.Publish.Repository == repository }) {
		repository = path.Dir(repository) + "/" + name
		im.note(key, "is published to %s, since an earlier catalog has its repository", repository)
	}
	return repository
}

func (im *importer) additionalImages() (images []string) {
	for i, each := range im.set.Mirror.AdditionalImages {
		key := fmt.Sprintf("mirror.additionalImages[%d]", i)
		if named := im.imageAt(key+".name", each.Name); named != nil {
			images = append(images, named.String())
		}
		if each.TargetRepo+each.TargetTag != "" {
			im.note(key, "targetRepo and targetTag are left out, so the image keeps its own path and tag")
		}
	}
	return images
}

func (im *importer) addMirror(additional []string) {
	if im.to == "" {
		im.note("--to", "was not given, so the config selects bundles and copies no image")
		if len(additional) > 0 {
			im.note("mirror.additionalImages", "these need --to, and are left out: %s", redact.FirstFew(additional))
		}
		return
	}
	im.config.Catalogs[0].Mirror.AdditionalImages = additional
	images := append([]string{im.to}, additional...)
	for _, each := range im.config.Sources {
		images = append(images, each.Image)
	}
	for _, name := range images {
		if host, _, _ := strings.Cut(name, "/"); !slices.Contains(im.config.Registries, registry{host}) {
			im.config.Registries = append(im.config.Registries, registry{host})
		}
	}
	im.note("publish", "for a catalog image that runs as a pod, as oc-mirror's does, add the `baseImage` of an opm")
	// oc-mirror fetches an image from whatever host a catalog names.
	im.config.Registries = append(im.config.Registries, registry{config.AnyPublicHost})
}

func (im *importer) noteTheRest() {
	for _, part := range []struct {
		key  string
		node yaml.Node
		fate string
	}{
		{"mirror.platform", im.set.Mirror.Platform, "OpenShift releases are left to oc-mirror"},
		{"mirror.helm", im.set.Mirror.Helm, "Helm charts are left to oc-mirror"},
		{"mirror.samples", im.set.Mirror.Samples, "is left out, as oc-mirror leaves it out"},
		{"mirror.blockedImages", im.set.Mirror.BlockedImages,
			"cannot be expressed, so these images are copied too; to keep one out, give its bundle a rule with `block`"},
		{"archiveSize", im.set.ArchiveSize, "is no part of a config; give `catalogsync save` a --max-file-size"},
		{"storageConfig", im.set.StorageConfig, "is left out; catalogsync keeps its state in dataDir"},
	} {
		if has(part.node) {
			im.note(part.key, "%s", part.fate)
		}
	}
	im.note("logins", "the file holds none; add `authorizationToken: {file: pull-secret.json}` to each source, registry and `publish` that needs one")
}

func (im *importer) result() (Result, error) {
	var text bytes.Buffer
	fmt.Fprintf(&text, "# Imported from an %s of oc-mirror.\n", kind)
	for _, note := range im.notes {
		fmt.Fprintf(&text, "# - %s\n", note)
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(im.config), encoder.Close()); err != nil {
		return Result{}, err
	}
	if err := config.Check(text.Bytes()); err != nil {
		return Result{}, fmt.Errorf("it gives a config that is not valid: %w", err)
	}
	return Result{text.Bytes(), im.notes}, nil
}
