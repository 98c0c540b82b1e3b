package airgap

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/output/copier"
	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
)

// PruneOptions says what to prune.
type PruneOptions struct {
	Catalog string
	Access
	// Retention is how long an image stays after the catalog has stopped needing it.
	Retention time.Duration
	Delete    bool
	// Running, which may be nil, is spared.
	Running *copier.Running
}

// Prune goes by the receipts in the registry, since a file may be out of date, and since other catalogs under the prefix may share an image.
func Prune(ctx context.Context, options PruneOptions) (*copier.PruneReport, error) {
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
	p := &pruner{PruneOptions: options, registry: r, unwanted: map[string][]Held{}, kept: map[string][]transfer.Copy{}}
	p.report = &copier.PruneReport{Catalog: options.Catalog, Deleted: options.Delete, Images: []copier.Pruned{}, InUse: []copier.Pruned{}}
	p.sort(receipts)
	for _, path := range slices.Sorted(maps.Keys(p.unwanted)) {
		if err := p.pruneRepository(ctx, path); err != nil {
			p.report.Failures = append(p.report.Failures, redact.Line(err.Error()))
		}
	}
	if options.Delete && len(p.report.Images) > 0 {
		if err := p.forgetDeleted(ctx); err != nil {
			p.report.Failures = append(p.report.Failures, redact.Line(err.Error()))
		}
	}
	return p.report, nil
}

type pruner struct {
	PruneOptions
	registry *registry
	report   *copier.PruneReport
	// unwanted and kept have the copies in each repository, by its path.
	unwanted map[string][]Held
	kept     map[string][]transfer.Copy
}

func (p *pruner) nameOf(path, digest string) string {
	return p.registry.prefix + "/" + path + "@" + digest
}

// purposes is NeededBy, but for the catalog's own image, which is known to be no bundle's.
func (h Held) purposes(catalog string) []string {
	if h.Source.Repository() == builtHost+"/"+catalogPath(catalog) {
		return []string{h.Source.Repository()}
	}
	return h.NeededBy
}

func (p *pruner) sort(receipts map[string]*Receipt) {
	isNeeded, isRetained, isRunning := map[string]bool{}, map[string]bool{}, map[string]bool{}
	clustersNeed := p.Running.Needs()
	for _, receipt := range receipts {
		for _, image := range receipt.all() {
			reason := isNeeded
			switch {
			case image.UnneededSince.IsZero():
			case time.Since(image.UnneededSince) < p.Retention:
				reason = isRetained
			case clustersNeed(image.purposes(receipt.Catalog), image.Copy.Digest, image.Source.String(), p.registry.prefix+"/"+image.Path+":"+image.Copy.Tag):
				reason = isRunning
			default:
				continue
			}
			p.kept[image.Path] = append(p.kept[image.Path], image.Copy)
			for _, part := range image.Copy.Parts {
				reason[p.nameOf(image.Path, part.Digest)] = true
			}
		}
	}
	for _, image := range receipts[p.Catalog].Unneeded {
		switch name := p.nameOf(image.Path, image.Copy.Digest); {
		case !image.Copy.Created(), isNeeded[name]:
		case isRetained[name]:
			p.report.Retained++
		case isRunning[name]:
			p.report.Running++
		default:
			p.unwanted[image.Path] = append(p.unwanted[image.Path], image)
		}
	}
}

func (p *pruner) pruneRepository(ctx context.Context, path string) error {
	var records []transfer.Copy
	for _, image := range p.unwanted[path] {
		records = append(records, image.Copy)
	}
	act := transfer.InUse
	if p.Delete {
		act = transfer.Delete
	}
	inUse, err := act(ctx, p.registry.at(path), records, p.kept[path])
	if err != nil {
		return err
	}
	isListed := map[string]bool{}
	for _, image := range p.unwanted[path] {
		digest, list := image.Copy.Digest, &p.report.Images
		if slices.Contains(inUse, digest) {
			list = &p.report.InUse
		}
		if !isListed[digest] {
			*list = append(*list, copier.Pruned{Image: p.nameOf(path, digest), Source: image.Source.String(), Size: image.Copy.Size, Unneeded: image.UnneededSince})
		}
		isListed[digest] = true
	}
	return nil
}

// forgetDeleted reads the receipt again, so that it does not undo a load that has begun meanwhile.
func (p *pruner) forgetDeleted(ctx context.Context) error {
	receipts, err := p.registry.receipts(ctx, p.Catalog)
	receipt := receipts[p.Catalog]
	if err != nil || receipt == nil {
		return err
	}
	isDeleted := map[string]bool{}
	for _, each := range p.report.Images {
		isDeleted[each.Image] = true
	}
	receipt.Unneeded = slices.DeleteFunc(receipt.Unneeded, func(image Held) bool { return isDeleted[p.nameOf(image.Path, image.Copy.Digest)] })
	return p.registry.putReceipt(ctx, receipt)
}
