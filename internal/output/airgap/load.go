package airgap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/transfer"
	"catalogsync/internal/transfer/layout"
)

// LoadOptions says what to load, and where.
type LoadOptions struct {
	Dir string
	Access
	// MaxPathDepth is as `mirror.maxPathDepth`.
	MaxPathDepth int
	// Force replaces a catalog that is newer than the folder, or whose age is not known.
	Force    bool
	Progress Progress
}

// Loaded is the result of Load.
type Loaded struct {
	// Report has each image's source and destination, and leaves out the catalog's own. An inline bundle's image has its destination as its source.
	*mirror.Report
	// Pinned is the catalog's image by its digest.
	Pinned string `json:"catalogImageByDigest"`
	// Pushed is how many bytes of layers this run has sent.
	Pushed  int64    `json:"pushedBytes"`
	Receipt *Receipt `json:"-"`
}

// Load checks a folder, pushes its images, and then moves the catalog's tag. It can be run again after any failure.
func Load(ctx context.Context, options LoadOptions) (*Loaded, error) {
	folder, err := layout.Open(options.Dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	l := &loader{LoadOptions: options, folder: folder}
	if l.contents, err = readContents(folder); err != nil {
		return nil, err
	}
	if err := l.placeImages(); err != nil {
		return nil, err
	}
	if l.registry, err = connect(ctx, options.Access); err != nil {
		return nil, err
	}
	defer l.registry.close()
	for _, check := range []func(context.Context) error{l.readReceipts, l.checkAge, l.checkBase, l.verifyFolder} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	image, err := l.relocate(ctx)
	if err != nil {
		return nil, fmt.Errorf("nothing was pushed, since the folder's catalog cannot be read: %w", err)
	}
	return l.push(ctx, image)
}

type loader struct {
	LoadOptions
	folder   *layout.Layout
	contents *contents
	registry *registry
	copier   transfer.Copier
	// places has each image's destination, and paths has its repository under the prefix.
	places map[mirror.Reference]mirror.Reference
	paths  map[mirror.Reference]string
	// receipt is the catalog's, as the registry has it, and held has its images.
	receipt *Receipt
	held    map[heldKey]Held
}

func (l *loader) inFolder(image savedImage) layout.Repository {
	return l.folder.Repository(folderName(image.Source))
}

func (l *loader) heldOf(image savedImage) Held {
	return Held{Source: image.Source, Path: l.paths[image.Source], Copy: image.Copy, NeededBy: image.NeededBy}
}

func (l *loader) placeImages() error {
	l.places, l.paths = map[mirror.Reference]mirror.Reference{}, map[mirror.Reference]string{}
	sources := slices.Collect(maps.Values(l.contents.Base))
	for _, image := range l.contents.Images {
		sources = append(sources, image.Source)
	}
	for _, source := range sources {
		place, err := placeOf(source, l.contents.Catalog, mirror.Places{To: l.To, MaxPathDepth: l.MaxPathDepth})
		if err != nil {
			return err
		}
		l.places[source], l.paths[source] = place, strings.TrimPrefix(place.Repository(), imageref.TrimPrefix(l.To)+"/")
	}
	return nil
}

// readReceipts reads those of other catalogs too, which may share layers and images with this one.
func (l *loader) readReceipts(ctx context.Context) error {
	receipts, err := l.registry.receipts(ctx, l.contents.Catalog)
	if err != nil && !isAbsent(err) {
		return err
	}
	l.receipt = cmp.Or(receipts[l.contents.Catalog], &Receipt{Format: format, Catalog: l.contents.Catalog})
	l.receipt.To, l.held = l.registry.prefix, map[heldKey]Held{}
	for _, image := range l.receipt.Images {
		l.held[image.key()] = image
	}
	for _, receipt := range receipts {
		for _, image := range receipt.all() {
			l.copier.Remember(l.registry.at(image.Path), image.Copy)
		}
	}
	return nil
}

func (l *loader) checkAge(ctx context.Context) error {
	current, err := l.registry.catalogDigest(ctx, l.contents.Catalog)
	switch {
	case err != nil || current == "" || l.Force:
		return err
	case l.receipt.Digest == "":
		return fmt.Errorf("%s exists, and no receipt in the registry says how old it is; to replace it, add --force", l.catalogName())
	case l.receipt.SavedAt.After(l.contents.SavedAt):
		return fmt.Errorf("%s was saved at %s, and this folder is older, from %s; to go back to it, add --force",
			l.catalogName(), l.receipt.SavedAt.Format(time.RFC3339), l.contents.SavedAt.Format(time.RFC3339))
	}
	return nil
}

func (l *loader) catalogName() string {
	return l.registry.prefix + "/" + catalogPath(l.contents.Catalog) + ":" + catalogTag
}

// push writes the receipt before it moves the tag, so that no served catalog needs an image which its receipt lacks.
func (l *loader) push(ctx context.Context, image ociclient.Image) (*Loaded, error) {
	saved := l.contents.catalogImage()
	if err := l.announce(ctx); err != nil {
		return nil, err
	}
	held, err := l.pushImages(ctx, l.contents.Images[:len(l.contents.Images)-1])
	if err != nil {
		return nil, fmt.Errorf("the catalog was not pushed, since %w", err)
	}
	// The catalog goes there as it was saved too, so that an update can leave out its layers.
	asSaved, err := l.pushImages(ctx, []savedImage{saved})
	if err != nil {
		return nil, err
	}
	own := Held{Source: saved.Source.At(image.Digest()), Path: l.paths[saved.Source]}
	to := l.registry.at(own.Path)
	job := transfer.Job{Image: own.Source.String(), From: transfer.Only(transfer.Built{Content: image.Content()}), To: to}
	if own.Copy, err = l.copier.Copy(ctx, job); err != nil {
		return nil, fmt.Errorf("push the catalog: %w", err)
	}
	receipt := l.receipt.withImages(slices.Concat(held, asSaved, []Held{own}), time.Now().UTC())
	receipt.Digest, receipt.SavedAt = image.Digest(), l.contents.SavedAt
	if err := l.registry.putReceipt(ctx, receipt); err != nil {
		return nil, err
	}
	job.Tag = catalogTag
	if _, err := l.copier.Copy(ctx, job); err != nil {
		return nil, fmt.Errorf("move %s: %w", l.catalogName(), err)
	}
	pinned := l.places[saved.Source].At(image.Digest()).String()
	return &Loaded{Report: l.report(), Pinned: pinned, Pushed: l.copier.Sent(), Receipt: receipt}, nil
}

// announce lists in the registry's receipt the manifests that are about to be created, as not needed yet. After a crash,
// they are then still known to be ours, whether the load is run again or they are left to a prune.
func (l *loader) announce(ctx context.Context) error {
	var coming []Held
	for _, image := range l.contents.Images {
		if _, isHeld := l.held[l.heldOf(image).key()]; !isHeld && !image.InBase {
			coming = append(coming, l.heldOf(image))
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(httpclient.Parallel)
	for i := range coming {
		image := &coming[i]
		image.UnneededSince = time.Now().UTC()
		group.Go(func() (err error) {
			image.Copy, err = l.copier.Foresee(groupCtx, l.registry.at(image.Path), image.Copy)
			return err
		})
	}
	if err := group.Wait(); err != nil || len(coming) == 0 {
		return err
	}
	// Of two entries for one image, the first stays.
	l.receipt.Unneeded = append(coming, l.receipt.Unneeded...)
	l.receipt = l.receipt.withImages(l.receipt.Images, time.Time{})
	return l.registry.putReceipt(ctx, l.receipt)
}

func (l *loader) pushImages(ctx context.Context, images []savedImage) ([]Held, error) {
	held := make([]Held, len(images))
	var jobs []transfer.Job
	var copied []*Held
	for i, image := range images {
		held[i] = l.heldOf(image)
		if earlier, isHeld := l.held[held[i].key()]; isHeld && image.InBase && image.Copy.Tag == "" {
			held[i].Copy = earlier.Copy
			continue
		}
		copied = append(copied, &held[i])
		jobs = append(jobs, transfer.Job{
			Image: image.Source.At(image.Copy.Digest).String(), From: transfer.Only(withBase{l.inFolder(image), l}),
			To: l.registry.at(held[i].Path), Tag: image.Copy.Tag, Refresh: !image.InBase,
		})
	}
	records, err := copyAll(ctx, &l.copier, jobs, "loading", l.Progress)
	for i, record := range records {
		copied[i].Copy = record
	}
	return held, err
}

func (l *loader) report() *mirror.Report {
	report := &mirror.Report{Catalog: l.contents.Catalog, Digest: l.contents.Digest, Images: []mirror.Image{}, Warnings: []mirror.Warning{}}
	report.CatalogImage = mirror.CatalogImage{Reference: l.catalogName(), Runs: l.contents.Runnable}
	for _, saved := range l.contents.Images[:len(l.contents.Images)-1] {
		image := saved.Image
		image.Destination = l.places[image.Source]
		if _, isBuilt := builtPath(image.Source); isBuilt {
			image.Source = image.Destination
		}
		report.Images = append(report.Images, image)
	}
	slices.SortFunc(report.Images, func(a, b mirror.Image) int { return strings.Compare(a.Source.String(), b.Source.String()) })
	if l.Insecure {
		host, _, _ := strings.Cut(l.To, "/")
		report.InsecureMirrors = []string{host}
	}
	return report
}
