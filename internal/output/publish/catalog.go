package publish

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output"
	"catalogsync/internal/redirect"
)

// configsFolder is where a catalog image has its files.
const configsFolder = "/configs"

// draft is the next catalog image. Its maps are by the package's name.
type draft struct {
	// write has the packages that the image gets as they are served, and keep those that it gets as they were.
	write, keep guard.Files
	bundles     map[string]*packageImages
	layers      layerPlan
	// data has the files of the layers that must be built.
	data   map[string][]byte
	labels map[string]string
}

// encode writes the files that no reused layer has. A package that fails stays as it was, or is left out if it is new.
func (d *draft) encode(content *output.Content, before guard.Files) error {
	failed := map[string]error{}
	for name, images := range d.bundles {
		if images.err != nil {
			failed[name] = images.err
		}
	}
	for name := range d.write {
		if failed[name] != nil || d.layers.reuses(name) {
			continue
		}
		if data, err := d.encodeFile(content, name); err != nil {
			failed[name] = err
		} else {
			d.data[name] = data
		}
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(failed)) {
		problems = append(problems, fmt.Errorf("package %s: %w", name, failed[name]))
		delete(d.layers.recipes, layerOf(name))
		delete(d.write, name)
		if before[name] != nil {
			d.keep[name] = before[name]
		}
	}
	return errors.Join(problems...)
}

func (d *draft) encodeFile(content *output.Content, name string) ([]byte, error) {
	member, isPackage := content.Curated().Package(name)
	if isPackage {
		member.Package = redirect.Through(member.Package, content.ImageStages(name, d.bundles[name].confirmed))
	}
	data, err := content.FBCFile(member.Package)
	if err != nil {
		return nil, err
	}
	return output.WithOrigins(data, d.write[name])
}

// removeBlocked takes what is blocked out of the packages that the image keeps.
func (d *draft) removeBlocked(evidence guard.Evidence) error {
	for name := range d.keep {
		data, items, err := output.WithoutBlocked(d.data[name], d.keep[name], evidence)
		if err != nil {
			return fmt.Errorf("package %s: %w", name, err)
		}
		d.data[name], d.keep[name] = data, items
		if items == nil {
			delete(d.data, name)
			delete(d.keep, name)
		}
	}
	return nil
}

// files returns the items of all that the image has.
func (d *draft) files() guard.Files {
	files := maps.Clone(d.write)
	maps.Copy(files, d.keep)
	return files
}

// pushRevision builds the catalog image, and pushes it under its own tag.
func (p *publisher) pushRevision(ctx context.Context, d *draft, before published) (image ociclient.Image, err error) {
	layers, err := d.layers.build(d.data)
	if err != nil {
		return image, err
	}
	// The digests of the sources are no reason for a new image, so the earlier ones stay if nothing else has changed.
	sources := d.labels[fbc.SourcesLabel]
	d.labels[fbc.SourcesLabel] = before.sources
	if image, err = p.assemble(layers, d.labels); err == nil && image.Digest() != before.digest {
		d.labels[fbc.SourcesLabel] = sources
		image, err = p.assemble(layers, d.labels)
	}
	if err == nil && p.base != nil {
		err = p.base.copyLayers(ctx, p.client, p.repository)
	}
	if err != nil {
		return image, err
	}
	return image, p.client.Push(ctx, p.repository, revisionTag(image.Digest()), image)
}

func (p *publisher) assemble(layers []ociclient.Layer, labels map[string]string) (ociclient.Image, error) {
	if p.base != nil {
		return p.base.extend(layers, labels)
	}
	return ociclient.Scratch(map[string]string{fbc.ConfigsLabel: configsFolder}).WithLabels(labels).Extend(layers...)
}
