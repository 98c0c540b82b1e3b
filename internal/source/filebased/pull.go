package filebased

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	model "catalogsync/catalog"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source"
	"catalogsync/internal/source/image"
)

// layer is what is kept of a layer, so that no later image which has it needs it pulled again.
type layer struct {
	// Entries has all of them, since a link may lead through any folder.
	Entries []image.Entry
	// Contents has the files that were read, by their position among the entries.
	Contents map[int]content
}

// pull is the reading of one index image.
type pull struct {
	*catalog
	from image.Repository
	// folder is the one that the image's label names.
	folder      string
	blocks      []model.Block
	descriptors []v1.Descriptor
	// layers has one for each descriptor.
	layers []layer
	// These count against the limits, for all layers together.
	left    limit.Bytes
	entries int
	// pulled counts the layers that have arrived.
	pulled int
}

func (p *pull) run(ctx context.Context, digest string) error {
	declared := p.Limits.ImageSize
	for _, descriptor := range p.descriptors {
		declared -= limit.Bytes(max(descriptor.Size, 0))
		if declared < 0 {
			return p.imageTooLarge()
		}
	}
	overlay := image.NewOverlay()
	p.layers = make([]layer, len(p.descriptors))
	for i := range slices.Backward(p.descriptors) {
		recalled := p.recallLayer(i)
		if !recalled {
			if err := p.readLayer(ctx, i, p.inFolder); err != nil {
				return err
			}
		}
		for position, entry := range p.layers[i].Entries {
			overlay.Add(image.Place{Layer: i, Position: position}, entry)
			// A layer that was pulled was counted as it arrived.
			if !recalled {
				continue
			}
			if err := p.count(entry); err != nil {
				return err
			}
		}
	}
	files, err := p.catalogFiles(ctx, overlay)
	if err := cmp.Or(err, checkTotals(files, p.Limits)); err != nil {
		return err
	}
	next := memory{Key: p.memory.Key, Files: files, Image: digest, Blocks: p.blocks, Layers: map[string]cachedLayer{}}
	for _, descriptor := range p.descriptors {
		cached := p.memory.Layers[descriptor.Digest.String()]
		cached.InImage = true
		next.Layers[descriptor.Digest.String()] = cached
	}
	return p.remember(next)
}

// count holds one more entry against the limits. Every entry's name is kept, so long names would take memory as many entries do.
func (p *pull) count(entry image.Entry) error {
	const bytesPerEntry = 256
	p.entries += 1 + (len(entry.Name)+len(entry.Link))/bytesPerEntry
	if p.entries > p.Limits.CatalogFiles {
		return tooManyFiles(p.Limits)
	}
	return nil
}

func (p *pull) imageTooLarge() error {
	return fmt.Errorf("the size of the layers %w", limit.Exceeded("imageSize", p.Limits.ImageSize))
}

// inFolder picks the files to read from a layer that is new, when nothing is known yet of the others.
func (p *pull) inFolder(_ int, name string) (readAs string) {
	inside, found := strings.CutPrefix(name, p.folder+"/")
	if (found || p.folder == "") && !isHidden(inside) {
		return name
	}
	return ""
}

func (p *pull) recallLayer(i int) (found bool) {
	if cached, remembered := p.memory.Layers[p.descriptors[i].Digest.String()]; remembered {
		p.layers[i], found = take[layer](p.Cache, cached.ID)
		maps.DeleteFunc(p.layers[i].Contents, func(_ int, read content) bool { return !read.isIn(p.Cache) })
	}
	return found
}

// catalogFiles returns what a container would find in the folder. It pulls a layer a second time if a link leads to a file that was not read.
func (p *pull) catalogFiles(ctx context.Context, overlay *image.Overlay) ([]file, error) {
	prefix, names, found := overlay.Folder(p.folder)
	if !found {
		return nil, image.Invalid(fmt.Errorf("its label says that the catalog is in /%s, and it has no such folder", p.folder))
	}
	shown, err := overlay.Follow(names, func(name string) bool { return isHidden(name[len(prefix):]) }, "catalogFiles", p.Limits.CatalogFiles)
	if err != nil {
		return nil, err
	}
	ignoreFiles, err := p.filesAt(ctx, prefix, slices.DeleteFunc(slices.Clone(shown), func(f image.File) bool { return !isIgnoreFile(f.Name) }))
	if err != nil {
		return nil, err
	}
	ignored, err := ignoredBy(ignoreFiles)
	if err != nil {
		return nil, image.Invalid(err)
	}
	return p.filesAt(ctx, prefix, slices.DeleteFunc(shown, func(f image.File) bool { return ignored(f.Name[len(prefix):]) }))
}

// filesAt returns some files with their content, by their paths below the prefix.
func (p *pull) filesAt(ctx context.Context, prefix string, shown []image.File) ([]file, error) {
	unread := map[int]map[int]string{}
	for _, f := range shown {
		if f.Err != nil {
			continue
		}
		// A link may give an ignore file's name to a file that was read as blobs.
		if content, read := p.layers[f.Layer].Contents[f.Position]; !read || content.IsIgnoreFile != isIgnoreFile(f.Name) {
			if unread[f.Layer] == nil {
				unread[f.Layer] = map[int]string{}
			}
			unread[f.Layer][f.Position] = f.Name
		}
	}
	for i, names := range unread {
		if err := p.readLayer(ctx, i, func(position int, _ string) string { return names[position] }); err != nil {
			return nil, err
		}
	}
	files := make([]file, len(shown))
	for i, f := range shown {
		files[i].Path = f.Name[len(prefix):]
		if f.Err != nil {
			files[i].Content.Problem = f.Err.Error()
		} else {
			files[i].Content = p.layers[f.Layer].Contents[f.Position]
		}
	}
	slices.SortFunc(files, byPath)
	return files, nil
}

// readLayer pulls a layer, lists it, and reads the files to which pick gives a name.
// The layer goes in the cache at once, so that a poll which is interrupted need not pull it again.
func (p *pull) readLayer(ctx context.Context, i int, pick func(position int, name string) (readAs string)) error {
	r, readings := p.newReader(ctx), map[int]*reading{}
	isNew := p.layers[i].Entries == nil
	var entries []image.Entry
	var read, unpacked limit.Bytes
	visit := func(position int, header *tar.Header, file io.Reader) (err error) {
		entry := image.EntryOf(header)
		entries = append(entries, entry)
		if isNew {
			if err := p.count(entry); err != nil {
				return err
			}
		}
		size := min(limit.Bytes(max(header.Size, 0)), p.Limits.ImageSize+1)
		unpacked += size
		if isNew && unpacked > p.left {
			return p.imageTooLarge()
		}
		if name := pick(position, entry.Name); name != "" && entry.Kind == tar.TypeReg {
			read += size
			if read > p.Limits.CatalogSize {
				return tooLarge(p.Limits)
			}
			readings[position], err = r.start(name, file)
		}
		return err
	}
	_, err := p.from.Pull(ctx, p.descriptors[i], func(stream io.Reader) error {
		return p.from.EachEntry(stream, "imageSize", p.Limits.ImageSize, visit)
	})
	// What the reader makes of bytes that are not the layer's says nothing about the image.
	readerErr := r.finish()
	if errors.Is(err, ociclient.ErrCorrupt) || errors.Is(err, httpclient.ErrCutOff) {
		return err
	}
	if err := cmp.Or(readerErr, err); err != nil {
		return err
	}
	if isNew {
		p.left -= unpacked
	}
	p.pulled++
	pulled := layer{entries, map[int]content{}}
	maps.Copy(pulled.Contents, p.layers[i].Contents)
	for position, finished := range readings {
		pulled.Contents[position] = finished.content
	}
	p.layers[i] = pulled
	return p.addToCache(p.descriptors[i].Digest.String(), pulled)
}

// addToCache adds a layer to the memory of the last image, which stays until the whole of the new one has been read.
// The layers of any image between the two, which never was, go.
func (p *pull) addToCache(digest string, pulled layer) error {
	id, err := put(p.Cache, pulled)
	if err != nil {
		return err
	}
	next := *p.memory
	next.Layers = map[string]cachedLayer{}
	for other, cached := range p.memory.Layers {
		if cached.InImage || slices.ContainsFunc(p.descriptors, func(d v1.Descriptor) bool { return d.Digest.String() == other }) {
			next.Layers[other] = cached
		}
	}
	var blobs []source.CacheID
	for _, read := range pulled.Contents {
		blobs = read.appendIDs(blobs)
	}
	next.Layers[digest] = cachedLayer{id, blobs, next.Layers[digest].InImage}
	return p.remember(next)
}
