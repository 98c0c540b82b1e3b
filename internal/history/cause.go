package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/sync"
)

// CauseKind says what set a change off.
type CauseKind string

// The kinds of cause.
const (
	Poll    CauseKind = "poll"
	Config  CauseKind = "config"
	Age     CauseKind = "age"
	Review  CauseKind = "review"
	Mirror  CauseKind = "mirror"
	Upgrade CauseKind = "upgrade"
	// Unknown is mostly for the revisions of releases that recorded no cause.
	Unknown CauseKind = "unknown"
)

// Cause is why a catalog changed.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Source is the source that was polled, or whose settings changed.
	Source string `json:"source,omitempty"`
	// Settings has the keys and rules that changed.
	Settings []string `json:"settings,omitempty"`
	// Allowed is set if an admin let the change through with --allow-removals.
	Allowed bool `json:"allowed,omitempty"`
	// Message says all of that in words.
	Message string `json:"message"`
	// Rules has what each rule said that the cause or its changes name, since a rule's number may later be another's.
	Rules []Rule `json:"rules,omitempty"`
}

var (
	upgradeCause   = Cause{Kind: Upgrade, Message: "an upgrade of catalogsync"}
	ageCause       = Cause{Kind: Age, Message: "a bundle came of age"}
	reviewCause    = Cause{Kind: Review, Message: "a bundle was reviewed, or the tag of its image was read"}
	mirrorCause    = Cause{Kind: Mirror, Message: "the images of a bundle reached the mirror"}
	allowedCause   = Cause{Kind: Poll, Allowed: true, Message: "an admin allowed removals"}
	recallCause    = Cause{Kind: Age, Message: "the store learnt what the catalog had served before"}
	firstPollCause = Cause{Kind: Poll, Message: "the first poll of a source ended"}
	unknownCause   = Cause{Kind: Unknown, Message: "no cause was recorded"}
)

// ofStage returns the cause as a later stage tells it.
func (c Cause) ofStage(name string) Cause {
	if c.Source == "" {
		c.Source, c.Message = name, "in catalog "+name+", "+c.Message
		c.Rules = lists.Map(c.Rules, func(rule Rule) Rule { return Rule{rule.Place + ofCatalog + name, rule.Text} })
	}
	return c
}

func configCause(source string, settings []string) Cause {
	message := "the config changed " + strings.Join(settings, ", ")
	if source != "" {
		message += " of source " + source
	}
	return Cause{Kind: Config, Source: source, Settings: settings, Message: message}
}

func removalCause(name string, earlier Settings) Cause {
	if earlier.ofSource() {
		return Cause{Kind: Config, Source: name, Message: "source " + name + " was removed from the config"}
	}
	return Cause{Kind: Config, Message: "catalog " + name + " was removed from the config"}
}

// sourceCause says why a package of a source's own catalog changed. The settings and the build change only when a source is loaded from the
// store, and that is recorded before its first poll. So whatever else happens to it is the work of a poll.
func (r *round) sourceCause(source *sync.State, keys []string, now, earlier catalogRecord, change diff.Package) Cause {
	name := source.Config.Name
	switch {
	case r.migrating:
		return unknownCause
	case !earlier.configured():
		return Cause{Kind: Config, Source: name, Message: "source " + name + " was added to the config"}
	case len(keys) > 0:
		return configCause(name, keys)
	case earlier.Build != now.Build:
		return upgradeCause
	case source.AllowedByAdmin && slices.ContainsFunc(change.Bundles, func(b diff.Bundle) bool { return b.Kind == diff.Removed }):
		return Cause{Kind: Poll, Source: name, Allowed: true, Message: "an admin allowed removals from source " + name}
	}
	return Cause{Kind: Poll, Source: name, Message: "a poll of source " + name}
}

// derivedCause says why a package of a derived catalog changed. Several things can have happened by one start,
// so it takes first those that bear on this very package. The others can reach it through dependencies.
func (r *round) derivedCause(c *build.Catalog, now, earlier catalogRecord, approvals []config.Approval, change diff.Package) Cause {
	if !earlier.configured() {
		return Cause{Kind: Config, Message: "catalog " + c.Name + " was added to the config"}
	}
	keys := now.Settings.ChangedKeys(earlier.Settings)
	// `packages` can bring or take a package, and cannot alter one. An approval bears on one package alone.
	direct := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == approvedKey || (key == "packages" && change.Kind == diff.Updated) })
	namesIt := func(rule ruleSetting) bool { return config.Names{rule.Package}.Match(change.Name) }
	direct = append(direct, now.Settings.changedRules(earlier.Settings, namesIt)...)
	due, waited := earlier.ComesOfAge[change.Name]
	cameOfAge := waited && !r.now.Before(due)
	andAge := func(cause Cause) Cause {
		if cameOfAge {
			cause.Message += ", and " + ageCause.Message
		}
		return cause
	}
	if cause, applies := approvalCause(c, approvals, change.Name); applies {
		if len(direct) > 0 {
			cause.Message += ", and changed " + strings.Join(direct, ", ")
			cause.Settings = append(cause.Settings, direct...)
		}
		return andAge(cause)
	}
	if len(direct) > 0 {
		return andAge(configCause("", direct))
	}
	sources := now.Settings.Names("sources")
	sources = slices.Insert(sources, 0, c.Curation.TakenFrom(change.Name))
	for _, name := range sources {
		if cause, changed := r.causes[name][change.Name]; changed {
			return andAge(cause)
		}
	}
	if cameOfAge {
		return ageCause
	}
	if indirect := slices.Concat(keys, now.Settings.changedRules(earlier.Settings, func(ruleSetting) bool { return true })); len(indirect) > 0 {
		return configCause("", indirect)
	}
	for _, name := range sources {
		if causes := r.causes[name]; len(causes) > 0 {
			return causes[slices.Min(slices.Collect(maps.Keys(causes)))]
		}
	}
	waitedForImages := func(a catalog.Absence) bool { return a.Package == change.Name && a.Reason == curate.NotMirrored }
	switch {
	case !maps.EqualFunc(earlier.Standing.RemovalsAllowed, now.Standing.RemovalsAllowed, time.Time.Equal):
		return allowedCause
	case earlier.Build != now.Build:
		return upgradeCause
	case earlier.Standing.Blank:
		return recallCause
	case slices.ContainsFunc(earlier.absences, waitedForImages):
		return mirrorCause
	case c.Curation.Requests.AskForReviewOf(change.Name):
		return reviewCause
	case len(c.Curation.Requests.Copies) > 0:
		return mirrorCause // It is a rebuilt bundle or a dependency, or it waited in another process.
	case earlier.Standing.Founded.IsZero():
		return firstPollCause
	case len(earlier.ComesOfAge) > 0:
		return ageCause // It is a dependency of what came of age, or another replica had seen the bundle earlier.
	}
	return unknownCause
}
