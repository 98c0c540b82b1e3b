package airgap

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/output/mirror"
	"catalogsync/internal/transfer"
)

// PruneOptions says what to prune.
type PruneOptions struct {
	Catalog string
	Access
	// Retention is how long an image stays after the catalog has stopped needing it.
	Retention time.Duration
	// Needed, if set, reports whether something else needs an image, given its name at its source and in the registry, both by digest.
	Needed func(source, place mirror.Reference) bool
	Delete bool
}

// Pruned is the result of Prune. It names images by their digests, in the registry.
type Pruned struct {
	Catalog string `json:"catalog"`
	// Unneeded are the images that loads have created, and that nothing needs.
	Unneeded []string `json:"unneeded"`
	// Deleted are those of them that are gone now. The others are InUse by a tag that no load has set.
	Deleted []string `json:"deleted"`
	InUse   []string `json:"inUse"`
	// Retained counts those that only the retention keeps.
	Retained int `json:"retained"`
}

// Prune goes by the receipts in the registry, since a file may be out of date, and since other catalogs under the prefix may share an image.
func Prune(ctx context.Context, options PruneOptions) (*Pruned, error) {
	r, err := connect(ctx, options.Access)
	if err != nil {
		return nil, err
	}
	defer r.close()
	receipts, err := r.receipts(ctx, options.Catalog)
	if err != nil {
		return nil, err
	}
	own := receipts[options.Catalog]
	if own == nil {
		return nil, fmt.Errorf("%s has no receipt of the catalog %s, so nothing is known to be unneeded", r.prefix, options.Catalog)
	}
	for _, name := range slices.Sorted(maps.Keys(receipts)) {
		if current, err := r.catalogDigest(ctx, name); err != nil {
			return nil, err
		} else if current != "" && current != receipts[name].Digest {
			return nil, fmt.Errorf("%s/%s:%s is not the image that was last loaded, and may need others; load that catalog again",
				r.prefix, catalogPath(name), catalogTag)
		}
	}
	p := &pruner{PruneOptions: options, registry: r, result: &Pruned{Catalog: options.Catalog, Unneeded: []string{}, Deleted: []string{}, InUse: []string{}}}
	p.sort(receipts)
	if !options.Delete || len(p.unwanted) == 0 {
		return p.result, nil
	}
	err = p.delete(ctx)
	return p.result, errors.Join(err, p.forgetDeleted(ctx))
}

type pruner struct {
	PruneOptions
	registry *registry
	result   *Pruned
	// unwanted and kept have the copies in each repository, by its path.
	unwanted, kept map[string][]transfer.Copy
}

func (p *pruner) nameOf(path, digest string) string {
	return p.registry.prefix + "/" + path + "@" + digest
}

func (p *pruner) sort(receipts map[string]*Receipt) {
	p.unwanted, p.kept = map[string][]transfer.Copy{}, map[string][]transfer.Copy{}
	isKept, isRetained := map[string]bool{}, map[string]bool{}
	for _, receipt := range receipts {
		for _, image := range receipt.all() {
			isNeeded := image.UnneededSince.IsZero() || p.isNeededElsewhere(image)
			if !isNeeded && time.Since(image.UnneededSince) >= p.Retention {
				continue
			}
			p.kept[image.Path] = append(p.kept[image.Path], image.Copy)
			for _, part := range image.Copy.Parts {
				name := p.nameOf(image.Path, part.Digest)
				isRetained[name] = !isNeeded && (isRetained[name] || !isKept[name])
				isKept[name] = true
			}
		}
	}
	for _, image := range receipts[p.Catalog].Unneeded {
		name := p.nameOf(image.Path, image.Copy.Digest)
		switch {
		case !image.Copy.Created():
		case isRetained[name]:
			p.result.Retained++
		case !isKept[name]:
			p.unwanted[image.Path] = append(p.unwanted[image.Path], image.Copy)
			p.result.Unneeded = append(p.result.Unneeded, name)
		}
	}
	slices.Sort(p.result.Unneeded)
	p.result.Unneeded = slices.Compact(p.result.Unneeded)
}

func (p *pruner) isNeededElsewhere(image Held) bool {
	place, err := mirror.ParseReference(p.nameOf(image.Path, image.Copy.Digest))
	return err != nil || (p.Needed != nil && p.Needed(image.Source.At(image.Copy.Digest), place))
}

func (p *pruner) delete(ctx context.Context) error {
	for _, path := range slices.Sorted(maps.Keys(p.unwanted)) {
		inUse, err := transfer.Delete(ctx, p.registry.at(path), p.unwanted[path], p.kept[path])
		if err != nil {
			return err
		}
		for _, record := range p.unwanted[path] {
			list := &p.result.Deleted
			if slices.Contains(inUse, record.Digest) {
				list = &p.result.InUse
			}
			if name := p.nameOf(path, record.Digest); !slices.Contains(*list, name) {
				*list = append(*list, name)
			}
		}
	}
	return nil
}

// forgetDeleted reads the receipt again, so that it does not undo a load that has begun meanwhile.
func (p *pruner) forgetDeleted(ctx context.Context) error {
	if len(p.result.Deleted) == 0 {
		return nil
	}
	receipts, err := p.registry.receipts(ctx, p.Catalog)
	receipt := receipts[p.Catalog]
	if err != nil || receipt == nil {
		return err
	}
	deleted := slices.Sorted(slices.Values(p.result.Deleted))
	receipt.Unneeded = slices.DeleteFunc(receipt.Unneeded, func(image Held) bool {
		_, isDeleted := slices.BinarySearch(deleted, p.nameOf(image.Path, image.Copy.Digest))
		return isDeleted
	})
	return p.registry.putReceipt(ctx, receipt)
}
