// Package airgap carries a catalog and its images across an air gap: Save writes a folder, Load pushes it, and Prune tidies up afterwards.
//
// The folder names images as their sources do, since only Load knows the prefix. So Load builds the catalog's image again, with
// its bundles at their new places. The far side has no store. Its memory is the receipts, which Load also keeps in the registry.
package airgap

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/lists"
	"catalogsync/internal/output"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/redact"
)

// The cargo is all that Save needs of a store, as a tar that may pass through a daemon's HTTP API. It has an entry for
// each package's file, and for each manifest and blob of an inline bundle's image. The list comes last.
const (
	filesFolder = "files/"
	blobsFolder = "blobs/"
	listEntry   = "list.json"
)

type cargoList struct {
	// Failure, if set, says why the catalog cannot be saved.
	Failure  string            `json:"failure,omitempty"`
	Digest   string            `json:"digest"`
	Labels   map[string]string `json:"labels"`
	Images   []cargoImage      `json:"images"`
	Warnings []mirror.Warning  `json:"warnings"`
}

type cargoImage struct {
	// Image has a Destination only if the catalog or an earlier stage has a mirror that holds it.
	mirror.Image
	// NamedBy is the source whose own host may be asked for it.
	NamedBy string `json:"namedBy,omitempty"`
	// NeededBy names the bundles that need it.
	NeededBy []string `json:"neededBy,omitempty"`
}

// Manifests returns the objects in a bundle's image, as JSON and with the CSV first.
type Manifests func(context.Context, curate.Subject) ([][]byte, error)

// SendCargo writes the stream that ReadCargo takes.
func SendCargo(ctx context.Context, w io.Writer, content *output.Content, cfg *config.Config, manifests Manifests) error {
	s := &sender{entries: tar.NewWriter(w), content: content, images: map[mirror.Reference]*cargoImage{}}
	list, err := s.send(ctx, cfg, manifests)
	if err != nil {
		list = cargoList{Failure: redact.Line(err.Error())}
	}
	data, err := json.Marshal(list)
	if err != nil {
		return err
	}
	return errors.Join(s.write(listEntry, data), s.entries.Close())
}

type sender struct {
	entries *tar.Writer
	content *output.Content
	// packages has the catalog's by name, with the images that the folder names.
	packages map[string]catalog.Member

	mu     sync.Mutex
	images map[mirror.Reference]*cargoImage
}

func (s *sender) write(name string, data []byte) error {
	return archive.WriteFile(s.entries, archive.File{Path: name, Data: data})
}

func (s *sender) send(ctx context.Context, cfg *config.Config, manifests Manifests) (cargoList, error) {
	report, err := mirror.List(ctx, mirror.Request{Catalog: s.content.Name}, s.content, cfg)
	switch {
	case err != nil:
		return cargoList{}, err
	case len(report.Incomplete) > 0:
		return cargoList{}, fmt.Errorf("it may lack something, so sync it first: %s", redact.FirstFew(report.Incomplete))
	case len(s.content.Packages()) == 0:
		return cargoList{}, errors.New("it has no package, and would empty the catalog behind the gap")
	}
	for _, image := range report.Images {
		s.images[image.Source] = s.cargoImageOf(image)
	}
	s.pinTags()
	if err := s.sendFiles(); err != nil {
		return cargoList{}, err
	}
	if slices.ContainsFunc(report.Warnings, func(w mirror.Warning) bool { return w.Code == mirror.NoOperatorImage }) {
		if err := s.addOperators(ctx, manifests); err != nil {
			return cargoList{}, err
		}
	}
	list := cargoList{Digest: report.Digest, Labels: publish.Labels(s.content)}
	list.Warnings = slices.DeleteFunc(report.Warnings, func(w mirror.Warning) bool { return !slices.Contains(warningsOfASave, w.Code) })
	for _, image := range s.images {
		image.NeededBy = lists.Union(image.NeededBy)
		list.Images = append(list.Images, *image)
	}
	slices.SortFunc(list.Images, func(a, b cargoImage) int { return strings.Compare(a.Source.String(), b.Source.String()) })
	return list, nil
}

// warningsOfASave are the kinds that say what a folder may lack. The others are about places that it does not use.
var warningsOfASave = []mirror.Code{mirror.ShortName, mirror.InvalidReference, mirror.PossibleImage, mirror.OutOfDate, mirror.Withheld}

func (s *sender) cargoImageOf(image mirror.Image) *cargoImage {
	var source string
	var route []*build.Catalog
	if len(image.Packages) > 0 {
		member, _ := s.content.Package(image.Packages[0])
		source, route = member.Source, s.content.Routes[member.Name]
	}
	image.Destination = mirror.Reference{}
	for _, stage := range append(slices.Clip(route), s.content.Catalog) {
		if stage.Config.Mirror.To != "" {
			image.Destination, _ = mirror.PlacesOf(stage.Config).Destination(image.Source) // Without one, it is read from its source.
		}
	}
	return &cargoImage{image, source, image.Bundles}
}

func (s *sender) add(source mirror.Reference, role mirror.Role, pkg, bundle string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	image := s.images[source]
	if image == nil {
		image = s.cargoImageOf(mirror.Image{Source: source, Roles: []mirror.Role{role}, Packages: []string{pkg}})
		s.images[source] = image
	} else if !slices.Contains(image.Packages, pkg) {
		image.Packages = slices.Sorted(slices.Values(append(image.Packages, pkg)))
	}
	image.NeededBy = append(image.NeededBy, bundle)
}

// pinTags names each bundle by the digest at which a mirror serves it. Its tag may have moved on, at the source or in the mirror.
func (s *sender) pinTags() {
	s.packages = map[string]catalog.Member{}
	for _, member := range s.content.Redirect.BeforeRewrite.Packages() {
		images := map[string]string{}
		for _, bundle := range member.Bundles {
			if !s.content.Derived || bundle.ContentDigest() != "" {
				continue
			}
			digest := s.content.Curation.Memory.Image(member.Name, bundle).ServedDigest()
			if tagged, err := mirror.ParseReference(bundle.Image); err == nil && digest != "" {
				delete(s.images, tagged)
				s.add(tagged.At(digest), mirror.AsBundle, member.Name, bundle.Name)
				images[bundle.Name] = bundle.AtDigest(digest).Image
			}
		}
		member.Package = member.WithImages(images)
		s.packages[member.Name] = member
	}
}

func (s *sender) sendFiles() error {
	items := s.content.FBCItems()
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if err := s.sendFile(name, items); err != nil {
			return fmt.Errorf("package %s: %w", name, err)
		}
	}
	return nil
}

func (s *sender) sendFile(name string, items guard.Files) (err error) {
	var pkg *catalog.Package
	if name != fbc.Extras {
		if pkg, err = s.sendInlineBundles(s.packages[name].Package); err != nil {
			return err
		}
	}
	data, err := s.content.FBCFile(pkg)
	if err == nil {
		data, err = output.WithOrigins(data, items[name])
	}
	if err != nil {
		return err
	}
	return s.write(filesFolder+name, data)
}

// sendInlineBundles gives each an image, since OLM v1 installs no other. A package whose name no repository can have stays inline.
func (s *sender) sendInlineBundles(pkg *catalog.Package) (*catalog.Package, error) {
	images, subset := map[string]string{}, pkg.FBC()
	for _, bundle := range subset.Bundles {
		if bundle.Image != "" {
			continue
		}
		image, err := publish.BundleImage(subset, bundle)
		if err != nil {
			return nil, fmt.Errorf("bundle %s: %w", bundle.Name, err)
		}
		name, err := mirror.ParseReference(builtHost + "/" + bundlesPath(s.content.Name) + pkg.Name + "@" + image.Digest())
		if err != nil {
			return pkg, nil
		}
		for digest, data := range image.Content() {
			if err := s.write(blobsFolder+digest, data); err != nil {
				return nil, err
			}
		}
		s.add(name, mirror.AsBundle, pkg.Name, bundle.Name)
		images[bundle.Name] = name.String()
	}
	return pkg.WithImages(images), nil
}

// addOperators reads the images of the bundles whose catalog does not say what they run.
func (s *sender) addOperators(ctx context.Context, manifests Manifests) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(httpclient.Parallel)
	for _, member := range s.packages {
		for _, bundle := range member.Bundles {
			group.Go(func() error {
				if err := s.addOperator(ctx, curate.Subject{Source: member.Source, Package: member.Name, Bundle: bundle}, manifests); err != nil {
					return fmt.Errorf("find the images that %s runs: %w", bundle.Name, err)
				}
				return nil
			})
		}
	}
	return group.Wait()
}

func (s *sender) addOperator(ctx context.Context, subject curate.Subject, manifests Manifests) error {
	needs, err := mirror.NeedsOf(subject.Bundle, nil)
	if err != nil || !needs.LacksOperator {
		return err
	}
	objects, err := manifests(ctx, subject)
	if err != nil {
		return err
	}
	needs, err = mirror.NeedsOf(subject.Bundle, objects)
	for _, image := range needs.Images {
		s.add(image, mirror.AsRelated, subject.Package, subject.Name)
	}
	return err
}

// Cargo is what Save takes.
type Cargo struct {
	cargoList
	files publish.Files
	// built has the manifests and blobs of the inline bundles' images, by their digests.
	built map[string][]byte
}

// ReadCargo reads the stream of SendCargo.
func ReadCargo(stream io.Reader) (*Cargo, error) {
	c := &Cargo{files: publish.Files{}, built: map[string][]byte{}}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		var data []byte
		if err == nil {
			data, err = io.ReadAll(entries)
		}
		if err != nil {
			return nil, fmt.Errorf("read the catalog: %w", err)
		}
		switch folder, name := path.Split(header.Name); {
		case folder == filesFolder:
			c.files[name] = data
		case folder == blobsFolder:
			c.built[name] = data
		case header.Name == listEntry:
			// The sender is done with the store once the stream has ended.
			_, _ = io.Copy(io.Discard, stream)
			if err := json.Unmarshal(data, &c.cargoList); err != nil || c.Failure == "" {
				return c, err
			}
			return nil, errors.New(redact.Line(c.Failure))
		}
	}
}
