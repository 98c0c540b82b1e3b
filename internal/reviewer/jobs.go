package reviewer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"catalogsync/internal/build"
	"catalogsync/internal/bundles"
	"catalogsync/internal/curate"
	"catalogsync/internal/review"
	"catalogsync/internal/source"
)

type kind int

const (
	// readTag finds the digest that a tag points to, and readImage the bundle that an approved digest holds.
	readTag kind = iota
	readImage
	compare
	keep
)

// job is one request of a build.
type job struct {
	key     key
	kind    kind
	subject curate.Subject
	// from is set for a comparison.
	from curate.Subject
}

// jobsOf lists a request once, however many catalogs make it.
func jobsOf(catalogs ...*build.Catalog) []job {
	var jobs []job
	seen := map[key]bool{}
	add := func(j job) {
		if !seen[j.key] {
			seen[j.key] = true
			jobs = append(jobs, j)
		}
	}
	for _, c := range catalogs {
		requests := c.Curation.Requests
		for _, subject := range requests.Readings {
			if subject.ContentDigest() == "" {
				add(job{key: readingKey(subject), kind: readTag, subject: subject})
			} else {
				add(job{key: readingKey(subject), kind: readImage, subject: subject})
			}
		}
		for _, comparison := range requests.Comparisons {
			add(job{key: verdictKey(comparison), kind: compare, subject: comparison.To, from: comparison.From})
		}
		for _, subject := range requests.Keep {
			if !subject.IsPlaceholder() {
				add(job{key: keptKey(subject), kind: keep, subject: subject})
			}
		}
	}
	return jobs
}

func (j job) subjects() []curate.Subject {
	if j.kind == compare {
		return []curate.Subject{j.from, j.subject}
	}
	return []curate.Subject{j.subject}
}

// inLanes groups the jobs that are about one package and wait for the same registries. So each bundle is
// parsed once, and a job never waits for a registry that it does not need.
func inLanes(jobs []job) map[string][]job {
	lanes := map[string][]job{}
	for _, j := range jobs {
		var hosts []string
		for _, subject := range j.subjects() {
			host, _, _ := strings.Cut(subject.OwnImage(), "/")
			hosts = append(hosts, host)
		}
		lane := fmt.Sprintf("%q %q", j.subject.Package, slices.Compact(hosts))
		lanes[lane] = append(lanes[lane], j)
	}
	return lanes
}

// outcome is how a job ended.
type outcome struct {
	job
	started time.Time
	answer  answer
	err     error
}

const (
	parallelInLane = 6
	// A bundle is compared with its base and with the one before it.
	profilesInLane = 3
)

// work first waits for the registries, which takes little memory. Only then does it take one of the slots for parsing.
func (r *Reviewer) work(ctx context.Context, reader *bundles.Reader, lane []job) []outcome {
	outcomes := make([]outcome, len(lane))
	var fetching errgroup.Group
	fetching.SetLimit(parallelInLane)
	for i, j := range lane {
		o := &outcomes[i]
		o.job, o.started = j, time.Now()
		fetching.Go(func() error {
			if j.kind == readTag {
				o.answer.ReadAt = o.started
				o.answer.Reading.Digest, o.err = reader.ReadTag(ctx, j.subject)
				return nil
			}
			for _, subject := range j.subjects() {
				reader.Prefetch(ctx, subject)
			}
			return nil
		})
	}
	_ = fetching.Wait() // Each outcome has its own error.

	if r.parsing.Acquire(ctx, 1) != nil {
		return nil
	}
	defer r.parsing.Release(1)
	p := parser{Reader: reader}
	p.profiles, _ = simplelru.NewLRU[string, *review.Profile](profilesInLane, nil) // The size is above zero.
	for i, j := range lane {
		if j.kind != readTag {
			outcomes[i].answer, outcomes[i].err = p.answer(ctx, j)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
	return outcomes
}

// parser answers the jobs of one lane from bundles that have been fetched.
type parser struct {
	*bundles.Reader
	profiles *simplelru.LRU[string, *review.Profile]
}

func (p parser) answer(ctx context.Context, j job) (found answer, err error) {
	// A bundle that crashed the review would otherwise do so at every start.
	defer func() {
		if cause := recover(); cause != nil {
			err = source.Mark(fmt.Errorf("the review failed, which is a bug: %v", cause), source.ErrInvalid)
		}
	}()
	s := j.subject
	switch j.kind {
	case readImage:
		_, err = p.Manifests(ctx, s)
		found.Reading = curate.Reading{Digest: s.ContentDigest(), Bundle: s.Name}
	case keep:
		err = p.Keep(ctx, s)
		found.Kept = &keptBundle{s.Package, s.Name, s.Version, s.Release, s.ContentDigest(), s.Needs()}
	default:
		found.Verdict, err = p.verdict(ctx, j.from, s)
	}
	return found, err
}

func (p parser) verdict(ctx context.Context, from, to curate.Subject) (verdict curate.Verdict, err error) {
	before, err := p.profile(ctx, from)
	if err != nil {
		return verdict, err
	}
	after, err := p.profile(ctx, to)
	if err != nil {
		return verdict, err
	}
	for _, risk := range review.Compare(before, after).Risks {
		if code := string(risk.Code); !slices.Contains(verdict.Risks, code) {
			verdict.Risks = append(verdict.Risks, code)
			if risk.Code.IsLoss() {
				verdict.Losses = append(verdict.Losses, code)
			}
		}
	}
	verdict.Done = true
	return verdict, nil
}

func (p parser) profile(ctx context.Context, subject curate.Subject) (*review.Profile, error) {
	if profile, isParsed := p.profiles.Get(identity(subject)); isParsed {
		return profile, nil
	}
	profile, err := p.Profile(ctx, subject)
	if err == nil {
		p.profiles.Add(identity(subject), profile)
	}
	return profile, err
}
