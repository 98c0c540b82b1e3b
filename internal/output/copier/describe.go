package copier

import (
	"cmp"
	"errors"
	"slices"

	"catalogsync/catalog"
	"catalogsync/internal/build"
	"catalogsync/internal/finding"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
)

// The status lists this many failures of a catalog, and counts all.
const failuresListed = 100

// summary is the state of every mirror after one pass. It never changes.
type summary struct {
	mirrors  map[string]*status.Mirror
	findings map[string][]catalog.Finding
	sent     int64
	// answered has the catalogs of the build for which all work had ended, and all answers had been given. It is nil if there was none.
	answered []*build.Catalog
}

// IsBehind reports whether the build that is being served waits for a first try at some image, or lacks its outcome.
func (s *Service) IsBehind() bool {
	answered, known, b := s.summary.Load().answered, s.ledger.Known(), s.env.Build()
	return slices.ContainsFunc(b.InOrder, func(c *build.Catalog) bool {
		if !c.Derived || !b.Config.AwaitsImages(&c.Config) {
			return false
		}
		return !slices.Equal(answered, b.Catalogs) || b.Facts.Copies(b.Config, c.Name) != known.Copies(b.Config, c.Name)
	})
}

func (s *summary) isWhole() bool {
	for _, each := range s.mirrors {
		if each.Copied < each.Images {
			return false
		}
	}
	return true
}

// Describe adds the state of each catalog's mirror to the status.
func (s *Service) Describe(into *status.Status) {
	current := s.summary.Load()
	into.MirroredBytes = current.sent
	for i := range into.Catalogs {
		c := &into.Catalogs[i]
		c.Mirror, c.Findings = current.mirrors[c.Name], slices.Concat(c.Findings, current.findings[c.Name])
	}
}

func (s *Service) summarize() {
	next := &summary{mirrors: map[string]*status.Mirror{}, findings: map[string][]catalog.Finding{}, sent: s.sent}
	if s.shift != nil {
		next.sent += s.shift.copier.Sent()
	} else if !s.hasNews {
		next.answered = s.followed.Catalogs
	}
	done, total := 0, 0
	for name, w := range s.catalogs {
		t := tallyOf(w)
		if w.copiesImages() {
			next.mirrors[name], next.findings[name] = &t.Mirror, t.findings(name)
			done, total = done+t.Copied+t.Failing, total+t.Images
		} else {
			next.findings[name] = s.absentFindings(w)
		}
	}
	s.summary.Store(next)
	if s.env.Copying != nil && total > 0 {
		s.env.Copying(done, total, next.sent)
	}
}

// tally counts a catalog's images, each once.
type tally struct {
	status.Mirror
	lost, invalid []string
}

func tallyOf(w *wanted) *tally {
	t := &tally{Mirror: status.Mirror{To: w.config.Mirror.To}}
	seen := map[*image]bool{}
	for _, b := range w.inOrder {
		t.invalid = append(t.invalid, b.Invalid...)
		// A bundle whose images are not known counts as one image that fails.
		switch {
		case b.fault != nil:
			t.Images++
			t.fail(cmp.Or(b.Own, b.Name), redact.Line(b.fault.Error()))
		case b.mustRead() && b.err != nil:
			t.Images++
			t.fail(b.Own, b.describeReading())
		case b.mustRead():
			t.Images++
		}
		for _, each := range b.images {
			if !seen[each] {
				seen[each] = true
				t.add(each)
			}
		}
	}
	return t
}

func (t *tally) add(each *image) {
	t.Images++
	if each.record != nil && each.record.Lost {
		t.Lost++
		t.lost = append(t.lost, each.name.String())
	}
	switch {
	case each.err != nil && !errors.Is(each.err, errAwaited):
		t.fail(each.label(), each.describe())
	case each.isWhole():
		t.Copied++
	}
}

func (t *tally) fail(image, message string) {
	t.Failing++
	if t.Failing <= failuresListed {
		t.Failures = append(t.Failures, status.MirrorFailure{Image: image, Message: message})
	}
}

func (t *tally) findings(name string) (findings []catalog.Finding) {
	if t.Failing > 0 {
		findings = append(findings, catalog.Findingf(finding.NotMirrored, "the mirror of catalog %s is behind by %s: %s",
			name, words.Count(t.Images-t.Copied, "image"), t.Failures[0].Message))
	}
	if t.Lost > 0 {
		findings = append(findings, catalog.Findingf(finding.MirrorLost,
			"the mirror of catalog %s has lost all or a part of these images, which no cluster can pull until they are copied again: %s",
			name, redact.FirstFew(t.lost)))
	}
	if len(t.invalid) > 0 {
		slices.Sort(t.invalid)
		findings = append(findings, catalog.Findingf(finding.NotMirrored,
			"bundles of catalog %s have these in place of an image's name, so they are not copied: %.1000s",
			name, redact.Line(redact.FirstFew(slices.Compact(t.invalid)))))
	}
	return findings
}

// absentFindings tells of the bundles that `rewriteImages` serves already, and whose images are not where it sends OLM.
func (s *Service) absentFindings(w *wanted) []catalog.Finding {
	served := s.followed.Catalog(w.config.Name).Curation.Snapshot
	var absent []string
	for _, b := range w.inOrder {
		member, isServed := served.Package(b.subject.Package)
		if !isServed || len(b.images) == 0 || !errors.Is(b.images[0].err, errAbsent) {
			continue
		}
		if form := member.Bundle(b.Name); form != nil && form.ContentID() == b.subject.ContentID() {
			absent = append(absent, b.images[0].label())
		}
	}
	if len(absent) == 0 {
		return nil
	}
	return []catalog.Finding{catalog.Findingf(finding.MirrorLost, "catalog %s sends OLM to these images, which are not there: %s",
		w.config.Name, redact.FirstFew(absent))}
}
