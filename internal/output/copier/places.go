package copier

import (
	"cmp"
	"fmt"
	"slices"

	"catalogsync/internal/copies"
	"catalogsync/internal/output/mirror"
)

// place links each bundle to its images in the mirror.
func (s *Service) place() {
	p := placing{Service: s, earlier: s.images, records: map[string]*copies.Record{}, named: map[string]bool{}}
	for _, record := range s.ledger.Records() {
		if record.Whole || record.Lost {
			p.records[record.Name()] = record
		}
	}
	s.images, s.queue, s.hasNews = map[string]*image{}, nil, true
	for _, each := range p.earlier {
		each.isWanted, each.origins, each.neededBy = false, nil, nil
	}
	for _, c := range s.followed.InOrder {
		if w := s.catalogs[c.Name]; w != nil {
			for _, each := range w.inOrder {
				p.placeBundle(w, each)
			}
		}
	}
	for name, each := range p.earlier {
		if each.isRunning && !each.isWanted {
			s.images[name], s.queue = each, append(s.queue, each)
		}
	}
}

// placing is one call of place.
type placing struct {
	*Service
	earlier map[string]*image
	records map[string]*copies.Record
	// named has every image that a bundle names, once isNamed has been called.
	named map[string]bool
}

func (p placing) placeBundle(w *wanted, b *bundle) {
	b.own, b.images = nil, nil
	if !b.isListed {
		return
	}
	b.fault = nil
	if w.copiesImages() {
		own, _ := mirror.ParseReference(b.Own) // An inline bundle has none.
		for _, name := range b.Images {
			placed, source, err := p.placeCopy(w, b.subject.Source, name)
			if err != nil {
				b.fault = cmp.Or(b.fault, err)
				continue
			}
			b.images, placed.neededBy = append(b.images, placed), append(placed.neededBy, cmp.Or(b.Name, mirror.ForAdditionalImages))
			if source == own {
				b.own = placed
			}
		}
	} else if checked := copies.Checked(p.followed.Config, w.config, b.Own); checked != "" {
		var name mirror.Reference
		if name, b.fault = mirror.ParseReference(checked); b.fault == nil {
			b.images = []*image{p.image(name)}
		}
	}
	// A new bundle is never let through on what was seen long ago.
	if b.isNew && !p.isOnce {
		for _, each := range b.images {
			each.doubt()
		}
	}
	b.isNew = false
}

func (p placing) placeCopy(w *wanted, from, name string) (*image, mirror.Reference, error) {
	source, err := mirror.ParseReference(name)
	if err != nil {
		return nil, source, err
	}
	destination, err := mirror.PlacesOf(w.config).Destination(source)
	if err != nil {
		return nil, source, err
	}
	placed := p.image(destination)
	if destination == source {
		return placed, source, nil
	}
	if owner := p.ownerOfTag(placed); owner != "" && owner != source.String() {
		return nil, source, fmt.Errorf("%s and %s would both be %s; give each its own `to` in `rewriteImages`", owner, source, destination)
	}
	if next := (origin{from, source}); !slices.Contains(placed.origins, next) {
		placed.origins = append(placed.origins, next)
	}
	if len(placed.origins) == 1 {
		placed.catalog = w.config.Name
	}
	return placed, source, nil
}

// ownerOfTag returns the image that a tag in the mirror is a copy of, or "". One that is served from there keeps it.
func (p placing) ownerOfTag(placed *image) string {
	switch {
	case placed.name.Tag() == "":
		return ""
	case len(placed.origins) > 0:
		return placed.label()
	case placed.isWhole() && placed.record.Source != "" && p.isNamed(placed.record.Source):
		return placed.record.Source
	}
	return ""
}

func (p placing) isNamed(source string) bool {
	if len(p.named) == 0 {
		for _, w := range p.catalogs {
			for _, each := range w.inOrder {
				for _, name := range each.Images {
					p.named[name] = true
				}
			}
		}
	}
	return p.named[source]
}

func (p placing) image(name mirror.Reference) *image {
	key := name.String()
	if p.images[key] == nil {
		each := p.earlier[key]
		if each == nil {
			each = &image{name: name, record: p.records[key], inDoubt: true}
		}
		each.isWanted = true
		p.images[key], p.queue = each, append(p.queue, each)
	}
	return p.images[key]
}
