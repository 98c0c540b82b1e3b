package copier

import (
	"context"
	"errors"
	"maps"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/copies"
	"catalogsync/internal/curate"
	"catalogsync/internal/output/mirror"
)

// wanted is all that one catalog needs.
type wanted struct {
	config config.Catalog
	// packages has the bundles by copies.Key. inOrder has the same, and then one that stands for `additionalImages`.
	packages map[string]map[string]*bundle
	inOrder  []*bundle
}

func (w *wanted) copiesImages() bool { return w.config.Mirror.To != "" }

// bundle is one that a catalog has asked about. Its attempt is that of reading its manifests.
type bundle struct {
	copies.Bundle
	attempt
	// subject has no Bundle if only the ledger knows of it.
	subject curate.Subject
	// own, which may be nil, is among the images.
	own    *image
	images []*image
	// fault says why its images cannot be listed or placed. No retry mends that.
	fault error
	// isListed is false until Images has been made from the bundle, and isNew until its images have first been placed.
	isListed, isNew bool
}

// image is one name in a mirror.
type image struct {
	attempt
	name mirror.Reference
	// origins is empty if the image is only looked for.
	origins []origin
	catalog string
	// neededBy names the bundles that it is wanted for.
	neededBy []string
	// record is nil until the mirror has been seen to have it.
	record *copies.Record
	// inDoubt is set until the mirror has been asked about it again. mustReadTag is set while its source is to be asked too.
	inDoubt, mustReadTag bool
	// mustReadSignatures is set until its source has been asked for any that are newer than the copy.
	mustReadSignatures bool
	isWanted           bool
}

// origin is an image that a source names. The source's name is empty for one that the config names.
type origin struct {
	source string
	image  mirror.Reference
}

func (i *image) isWhole() bool { return i.record != nil && i.record.Whole }

// readsSignatures reports whether the next copy looks for new ones. That comes last, so that a source which is down keeps no bundle waiting.
func (i *image) readsSignatures() bool {
	return i.mustReadSignatures && len(i.origins) > 0 && i.isWhole() && !i.inDoubt
}

func (i *image) doubt() { i.inDoubt = true }

// label is the name that users know it by.
func (i *image) label() string {
	if len(i.origins) > 0 {
		return i.origins[0].image.String()
	}
	return i.name.String()
}

// follow makes the service want what the build asks for. It returns false if there is no build yet.
func (s *Service) follow(ctx context.Context) bool {
	b, leads := s.env.Build(), !s.env.LeadingSince().IsZero()
	if b.Config == nil {
		return false
	}
	if s.followed != nil && b.Config == s.followed.Config && leads == s.leads && slices.Equal(b.Catalogs, s.followed.Catalogs) {
		s.followed = b
		return true
	}
	catalogs := map[string]*wanted{}
	for _, c := range b.InOrder {
		if c.Derived && b.Config.AwaitsImages(&c.Config) {
			catalogs[c.Name] = s.wantsOf(ctx, b, c)
		}
	}
	if ctx.Err() != nil {
		return false
	}
	isReloaded, hasTurned := s.followed != nil && b.Config != s.followed.Config, leads != s.leads
	s.followed, s.leads, s.catalogs = b, leads, catalogs
	s.place()
	if isReloaded || hasTurned {
		s.retryNow()
	}
	// A reload that takes nothing away must not start a large layer again.
	isObsolete := func(each *image) bool { return each.isRunning && !each.isWanted }
	if s.shift != nil && (hasTurned || (isReloaded && slices.ContainsFunc(s.queue, isObsolete))) {
		s.shift.cancel()
	}
	return true
}

func (s *Service) wantsOf(ctx context.Context, b *build.Build, c *build.Catalog) *wanted {
	earlier := s.earlierWants(c.Config)
	w := &wanted{config: c.Config, packages: map[string]map[string]*bundle{}}
	add := func(pkg, key string, each *bundle) {
		if w.packages[pkg] == nil {
			w.packages[pkg] = map[string]*bundle{}
		}
		w.packages[pkg][key], w.inOrder = each, append(w.inOrder, each)
	}
	for _, subject := range slices.Concat(c.Curation.Requests.Copies, s.servedElsewhere(b, c)) {
		key := copies.Key(subject.Bundle)
		if w.packages[subject.Package][key] != nil || ctx.Err() != nil {
			continue
		}
		each := earlier[subject.Package][key]
		handed, isOffered := b.AsHanded(c, subject)
		if each == nil || (isOffered && each.Own != handed.Image) {
			each = &bundle{isNew: true}
		}
		each.subject = subject
		if !each.isListed {
			s.list(each, handed, w.copiesImages())
		}
		add(subject.Package, key, each)
	}
	// `latest` passes over a bundle that is refused, and then no longer asks for it. It would ask again if that were forgotten.
	for _, pkg := range slices.Sorted(maps.Keys(w.packages)) {
		for _, key := range slices.Sorted(maps.Keys(earlier[pkg])) {
			each := earlier[pkg][key]
			if each.Refused && w.packages[pkg][key] == nil && isPassedOver(c, w.packages[pkg], pkg, each.Name) {
				add(pkg, key, each)
			}
		}
	}
	w.inOrder = append(w.inOrder, &bundle{Bundle: copies.Bundle{Images: c.Config.Mirror.AdditionalImages}, isListed: true})
	return w
}

// isPassedOver reports whether a bundle is still offered, and would be asked for again while the newer ones are refused.
func isPassedOver(c *build.Catalog, asked map[string]*bundle, pkg, name string) bool {
	hasRefusal := false
	for _, each := range asked {
		if each.Name == name {
			return false
		}
		hasRefusal = hasRefusal || each.Refused
	}
	return hasRefusal && slices.ContainsFunc(c.Curation.Absences.Of(pkg), func(absence catalog.Absence) bool {
		return absence.Bundle == name && (absence.Reason == curate.NotLatest || absence.Reason == curate.NotMirrored)
	})
}

// earlierWants returns a catalog's bundles as the last pass or the last process left them, unless its places have changed.
func (s *Service) earlierWants(cfg config.Catalog) map[string]map[string]*bundle {
	if w := s.catalogs[cfg.Name]; w != nil && copies.Places(w.config) == copies.Places(cfg) {
		return w.packages
	}
	packages := map[string]map[string]*bundle{}
	if stored := s.ledger.Known()[cfg.Name]; stored != nil && stored.Places == copies.Places(cfg) {
		for pkg, bundles := range stored.Packages {
			packages[pkg] = map[string]*bundle{}
			for key, known := range bundles {
				packages[pkg][key] = &bundle{Bundle: known, isListed: known.Ready || len(known.Images) > 0}
			}
		}
	}
	return packages
}

// servedElsewhere returns what is served from a catalog's mirror beside what the catalog asks for: the bundles that later stages
// retain, and the earlier digest of a tag that has moved.
func (s *Service) servedElsewhere(b *build.Build, c *build.Catalog) (subjects []curate.Subject) {
	if c.Config.Mirror.To == "" {
		return nil
	}
	known := s.ledger.Known()
	for _, later := range b.Catalogs {
		if !later.Derived || !slices.Contains(b.Config.Stages(later.Name), b.Config.Catalog(c.Name)) {
			continue
		}
		for _, member := range later.Curation.Snapshot.Packages() {
			isThrough := slices.Contains(b.Route(later, member), c)
			for _, served := range member.Bundles {
				place := later.Curation.Memory.Image(member.Name, served)
				isCopy := place.CopiedBy == c.Name
				if !isCopy && (served.Image != "" || !isThrough) {
					continue
				}
				if answer, _ := known.Bundle(c.Name, member.Name, served); served.IsNamedByTag() && answer.Copy != place.Copy {
					served = served.AtDigest(place.ServedDigest())
				}
				subjects = append(subjects, curate.Subject{Source: member.Source, Package: member.Name, Bundle: served})
			}
		}
	}
	return subjects
}

// list reads from the store what a bundle needs. With no `mirror`, only its own image counts.
func (s *Service) list(each *bundle, handed *catalog.Bundle, withOperands bool) {
	each.Bundle = copies.Bundle{Name: handed.Name, Own: handed.Image}
	var needs mirror.Needs
	each.fault = nil
	if withOperands {
		needs, each.fault = mirror.NeedsOf(handed, nil)
	}
	if errors.Is(each.fault, catalog.ErrDamaged) {
		s.env.Damaged()
	}
	each.isListed = each.fault == nil
	each.MustRead = needs.LacksOperator
	each.take(needs)
}

func (b *bundle) take(needs mirror.Needs) {
	b.Images, b.Invalid = nil, needs.Invalid
	for _, each := range needs.Images {
		b.Images = append(b.Images, each.String())
	}
}
