package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/internal/copies"
	"catalogsync/internal/imageref"
	"catalogsync/internal/redact"
	"catalogsync/internal/registries"
	"catalogsync/internal/status"
	"catalogsync/internal/transfer"
)

// ErrNoMirror means that a request to prune names a catalog without `mirror`.
var ErrNoMirror = errors.New("has no `mirror`, so nothing was copied for it")

// PruneRequest says which mirror to prune.
type PruneRequest struct {
	Catalog string `json:"-"`
	Delete  bool   `json:"delete"`
	// Running, which may be nil, is spared.
	Running *Running `json:"running"`
}

// PruneReport lists the images that were copied to a mirror, and that nothing needs any more.
type PruneReport struct {
	Catalog string `json:"catalog"`
	// Deleted is set if Images were deleted, and not only listed.
	Deleted bool     `json:"deleted"`
	Images  []Pruned `json:"images"`
	// InUse has those that stay because a tag or an index of somebody else's, or an image that is needed, leads to them.
	InUse []Pruned `json:"inUse"`
	// Retained counts those that a revision within `retention` needs.
	Retained int `json:"retained"`
	// Running counts those that stay only because a cluster needs them.
	Running int `json:"running"`
	// Failures say which repositories could not be read or pruned.
	Failures []string `json:"failures,omitempty"`
}

// Pruned is an image that no catalog needs.
type Pruned struct {
	// Image is its name in the mirror, by digest.
	Image  string `json:"image"`
	Source string `json:"source"`
	// Size counts its layers, also those that other images share.
	Size     int64     `json:"size"`
	Unneeded time.Time `json:"unneededSince"`
}

// Prune lists or deletes the images of a catalog's mirror that nothing needs. No copy starts meanwhile.
func (s *Service) Prune(ctx context.Context, request PruneRequest) (*PruneReport, error) {
	p, err := s.beginPrune(ctx, request)
	if err != nil {
		return nil, err
	}
	defer s.endPrune(p)
	var group errgroup.Group
	group.SetLimit(transfer.Parallel)
	for _, repository := range slices.Sorted(maps.Keys(p.unwanted)) {
		group.Go(func() error {
			p.pruneRepository(ctx, repository)
			return nil
		})
	}
	_ = group.Wait() // Each failure is in the report, so that it stops no other repository.
	for _, list := range [][]Pruned{p.report.Images, p.report.InUse} {
		slices.SortFunc(list, func(a, b Pruned) int { return strings.Compare(a.Image, b.Image) })
	}
	slices.Sort(p.report.Failures)
	return p.report, nil
}

// pruning is one call of Prune. Its maps are by repository.
type pruning struct {
	*Service
	report         *PruneReport
	round          *registries.Round
	unwanted, kept map[string][]*copies.Record
}

func (s *Service) beginPrune(ctx context.Context, request PruneRequest) (*pruning, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.follow(ctx) {
		return nil, cmp.Or(context.Cause(ctx), errors.New("no catalog has been built yet"))
	}
	b, w := s.followed, s.catalogs[request.Catalog]
	switch {
	case b.Catalog(request.Catalog) == nil:
		return nil, status.ErrUnknownCatalog
	case w == nil || !w.copiesImages():
		return nil, fmt.Errorf("catalog %s %w", request.Catalog, ErrNoMirror)
	case !s.leads:
		return nil, errors.New("only the leader copies images and knows which it has copied; ask that replica")
	case s.pruning:
		return nil, errors.New("another prune is running")
	}
	spared, err := s.spared(ctx, w)
	if err != nil {
		return nil, fmt.Errorf("nothing is pruned, since it is not sure what is needed: %w", err)
	}
	// After a crash, the store must not say that a bundle is ready whose images have gone.
	now := time.Now()
	s.answer()
	s.give(now)
	if err := s.ledger.Save(); err != nil {
		return nil, fmt.Errorf("nothing is pruned, since the store cannot be written: %w", err)
	}

	p := &pruning{
		Service: s, round: registries.NewRound(b.Config, s.env.Credentials),
		report:   &PruneReport{Catalog: request.Catalog, Deleted: request.Delete, Images: []Pruned{}, InUse: []Pruned{}},
		unwanted: map[string][]*copies.Record{}, kept: map[string][]*copies.Record{},
	}
	p.choose(w, spared, request.Running, now.Add(-b.Config.Retention))
	s.pruning = true
	return p, nil
}

// choose goes by digest, since one image may be in a repository under several names.
func (p *pruning) choose(w *wanted, spared map[string]bool, running *Running, cutoff time.Time) {
	records := p.ledger.Records()
	needed, retained, inClusters := map[string]bool{}, map[string]bool{}, map[string]bool{}
	clustersNeed := running.Needs()
	for _, record := range records {
		isForCatalog := record.Catalog == w.config.Name || imageref.IsUnder(record.Repository, w.config.Mirror.To)
		isSpared := spared[record.Digest] || spared[record.Name()] || spared[record.Source] || p.images[record.ByDigest()] != nil
		switch {
		case record.Unneeded.IsZero() || !isForCatalog || isSpared:
			needed[record.ByDigest()] = true
		case record.Unneeded.After(cutoff) && record.Created():
			retained[record.ByDigest()] = true
		case clustersNeed(record.NeededBy, record.Digest, record.Name(), record.Source):
			inClusters[record.ByDigest()] = true
		}
	}
	for _, record := range records {
		name := record.ByDigest()
		if needed[name] {
			delete(retained, name)
		}
		if needed[name] || retained[name] {
			delete(inClusters, name)
		}
		if needed[name] || retained[name] || inClusters[name] || !record.Created() {
			p.kept[record.Repository] = append(p.kept[record.Repository], record)
		} else {
			p.unwanted[record.Repository] = append(p.unwanted[record.Repository], record)
		}
	}
	p.report.Retained, p.report.Running = len(retained), len(inClusters)
}

func (s *Service) endPrune(p *pruning) {
	p.round.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pruning = false
	s.save()
	s.Wake()
}

func (p *pruning) pruneRepository(ctx context.Context, repository string) {
	inUse, err := p.delete(ctx, repository)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.report.Failures = append(p.report.Failures, redact.Line(repository+": "+err.Error()))
		return
	}
	listed := map[string]bool{}
	for _, record := range p.unwanted[repository] {
		list := &p.report.Images
		if slices.Contains(inUse, record.Digest) {
			list = &p.report.InUse
		} else if p.report.Deleted {
			p.ledger.Drop(record)
		}
		if !listed[record.Digest] {
			listed[record.Digest] = true
			*list = append(*list, Pruned{record.ByDigest(), record.Source, record.Size, record.Unneeded.Truncate(time.Second)})
		}
	}
}

func (p *pruning) delete(ctx context.Context, repository string) (inUse []string, err error) {
	if ctx.Err() != nil {
		return nil, errors.New("there was no time left for it; run the command again")
	}
	if p.report.Deleted && p.isBusy(repository) {
		return nil, errors.New("an image is being copied there; run the command again later")
	}
	client, path, err := p.round.Destination(ctx, repository)
	if err != nil {
		return nil, err
	}
	prune := transfer.InUse
	if p.report.Deleted {
		prune = transfer.Delete
	}
	return prune(ctx, transfer.Repository{Client: client, Path: path}, copiesOf(p.unwanted[repository]), copiesOf(p.kept[repository]))
}

// isBusy reports whether a repository has work that may share a manifest with what is to go, or has come to need some of that.
func (p *pruning) isBusy(repository string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.unwanted[repository], func(record *copies.Record) bool { return p.images[record.ByDigest()] != nil }) ||
		slices.ContainsFunc(p.queue, func(each *image) bool {
			return each.name.Repository() == repository && each.isRunning && !each.isWhole()
		})
}

func copiesOf(records []*copies.Record) (all []transfer.Copy) {
	for _, record := range records {
		made := record.Copy
		if len(made.Parts) == 0 {
			made.Parts = []transfer.Part{{Digest: made.Digest}}
		}
		all = append(all, made)
	}
	return all
}
