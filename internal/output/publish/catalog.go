package publish

import (
	"bytes"
	"context"

	"catalogsync/catalog"
	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output/export"
	"catalogsync/internal/redirect"
)

// configsFolder is where a catalog image has its files.
const configsFolder = "/configs"

// filesOf returns the files that the catalog image would have if nothing were kept.
func filesOf(content content) guard.Files {
	files := guard.Files{}
	for _, member := range content.Curated.Packages() {
		if items := content.FBCItems(member); len(items) > 0 {
			files[fbcPath(member.Name)] = items
		}
	}
	if len(content.Extras()) > 0 {
		files[fbcPath(fbc.Extras)] = content.ExtrasItems()
	}
	return files
}

// writeFiles returns the content of each of the files, or why it cannot be had. failed also has any other package whose bundles failed.
func writeFiles(content content, files guard.Files, images map[string]packageImages) (data map[string][]byte, failed map[string]error) {
	data, failed = map[string][]byte{}, map[string]error{}
	add := func(name string, file []byte, err error) {
		if err != nil {
			failed[name] = err
		} else {
			data[name] = file
		}
	}
	for _, member := range content.Curated.Packages() {
		if name, pushed := fbcPath(member.Name), images[member.Name]; pushed.err != nil {
			failed[name] = pushed.err
		} else if files[name] != nil {
			file, err := writePackage(content, member.Package, pushed.confirmed, files[name])
			add(name, file, err)
		}
	}
	if name := fbcPath(fbc.Extras); files[name] != nil {
		var lines bytes.Buffer
		err := export.WriteExtras(&lines, content.Curated)
		add(name, lines.Bytes(), err)
	}
	return data, failed
}

func writePackage(content content, pkg *catalog.Package, images redirect.Bundles, items []guard.Item) ([]byte, error) {
	var lines bytes.Buffer
	if err := redirect.Rewritten(redirect.WithPublished(pkg, images), content.Rewrites).WriteFBC(&lines, nil); err != nil {
		return nil, err
	}
	return export.WithOrigins(lines.Bytes(), items)
}

// pushRevision pushes the catalog image under its own tag.
func (p *publisher) pushRevision(ctx context.Context, client *ociclient.Client, layers []ociclient.Layer) (image ociclient.Image, err error) {
	if p.base == nil {
		image, err = ociclient.Scratch(map[string]string{fbc.ConfigsLabel: configsFolder}).Extend(layers...)
	} else if image, err = p.base.extend(layers); err == nil {
		err = p.base.copyLayers(ctx, client, p.repository)
	}
	if err != nil {
		return image, err
	}
	return image, client.Push(ctx, p.repository, revisionTag(image.Digest()), image)
}
