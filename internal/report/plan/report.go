package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/curate"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/imageref"
	"catalogsync/internal/lists"
	"catalogsync/internal/recall"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/store"
	"catalogsync/internal/words"
	"catalogsync/sync"
)

// reportSince says how a trial's catalogs differ from an earlier state, and what it cannot know.
func (t *trial) reportSince(before history.State, addRisks func([]diff.Catalog)) (diff.Report, error) {
	baseline := before
	olderStore := !before.Begun() && len(t.fork.SourceNames()) > 0
	if olderStore {
		baseline = t.history.Baseline()
	}
	changed, err := t.history.State().Since(baseline)
	if err != nil {
		return diff.Report{}, err
	}
	addRisks(changed)
	gate.MarkApproved(changed, t.Build)
	report := diff.NewReport(changed)
	if olderStore {
		report.Changed = true
		report.Unknowns = append(report.Unknowns, diff.Unknown{Message: "an earlier release wrote this store and kept no record of derived catalogs, " +
			"so only sources are compared; run `sync` or `run` once with the config that is in use, and plan again"})
	}
	for _, state := range t.States {
		if state.Unsaved {
			return diff.Report{}, fmt.Errorf("source %s: its stored files cannot be read", state.Config.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(t.history.State().DamagedPackages(state))) {
			report.Unknowns = append(report.Unknowns, diff.Unknown{Catalog: state.Config.Name, Package: name,
				Message: fmt.Sprintf("the stored files of package %s of source %s are damaged, so it is not compared", name, state.Config.Name)})
		}
		earlier, known := before.Settings(state.Config.Name)
		if why, byConfig := awaitedPoll(state, earlier, known); why != "" {
			report.Changed = report.Changed || byConfig
			report.Unknowns = append(report.Unknowns, t.unknownUntilPolled(state.Config, why))
		}
		if known && history.SettingsOf(state).Differ(earlier) {
			report.Findings = append(report.Findings, t.errorsOf(state)...)
		}
	}
	t.addRecalls(&report, before)
	t.addOpenReviews(&report)
	t.addAwaitedImages(&report)
	t.side().addSettings(&report, before)
	return report, nil
}

// errorsOf returns those of a source that bear on what is served. A change to `strict`, to the limits or to the keys may be their cause.
func (t *trial) errorsOf(state *sync.State) []catalog.Finding {
	return lists.Filter(state.Findings, func(found catalog.Finding) bool {
		return found.Severity == catalog.Error && gate.Scope{Config: t.Config}.HasFinding(state.Config.Name, found)
	})
}

func (t *trial) side() Side { return Side{Build: t.Build, Served: t.history.State()} }

// addSettings adds what follows from changed settings, and shows in no catalog's content.
func (s Side) addSettings(report *diff.Report, before history.State) {
	s.addHeldRemovals(report, before)
	for _, c := range s.Catalogs {
		earlier, known := before.Settings(c.Name)
		now, _ := s.Served.Settings(c.Name)
		if known {
			addAnnouncement(report, c.Name, earlier, now)
			s.addMovedImages(report, c.Name, earlier, now)
		}
		s.addFindings(report, c, earlier, now)
	}
}

func (t *trial) unknownUntilPolled(cfg config.Source, why string) diff.Unknown {
	message := "source " + cfg.Name + " " + why
	if cfg.Paused {
		message += ", and it is paused"
	}
	return diff.Unknown{Catalog: cfg.Name, Message: message + t.side().aboutDerived(cfg.Name)}
}

// aboutDerived returns the end of a message that also holds for the catalogs which derive from one, or "" if none does.
func (s Side) aboutDerived(name string) string {
	var derived []string
	for _, c := range s.Config.Catalogs {
		if derivesFrom(s.Config, c.Name, name) {
			derived = append(derived, c.Name)
		}
	}
	if len(derived) == 0 {
		return ""
	}
	return "; that also holds for what is derived from it: " + redact.FirstFew(derived)
}

func derivesFrom(cfg *config.Config, derived, name string) bool {
	return slices.ContainsFunc(cfg.Stages(derived), func(stage *config.Catalog) bool { return slices.Contains(stage.Sources, name) })
}

// NeedsPoll reports whether only a poll can tell what a source will serve, now that its settings have come from those of an earlier state.
func NeedsPoll(state *sync.State, before history.State) bool {
	earlier, known := before.Settings(state.Config.Name)
	_, byConfig := awaitedPoll(state, earlier, known)
	return byConfig
}

// awaitedPoll says why only a poll can tell what a source will serve, and whether a change to the config is the cause.
// It returns "" if the store can tell. known is false if the source's earlier settings were not recorded.
func awaitedPoll(state *sync.State, earlier history.Settings, known bool) (why string, byConfig bool) {
	stored, now := state.Stored, history.SettingsOf(state)
	if len(stored.Records) == 0 && stored.LastSuccess.IsZero() {
		return "has never been polled, so what it holds is not known until it is", !known || now.Differ(earlier)
	}
	var selected []store.Record
	for _, record := range state.Selected() {
		selected = append(selected, record)
	}
	if slices.ContainsFunc(selected, func(r store.Record) bool { return r.Origin != "" && r.Origin != state.Origin }) {
		return "now points at " + state.Origin + "; what is stored is served until a poll, which may replace or remove any of it", !known || now.Differ(earlier)
	}
	if !known {
		return "is shown as it was stored, and what it holds now is not known until a poll", true
	}
	keys := slices.DeleteFunc(now.ChangedKeys(earlier), func(key string) bool { return !keyNeedsPoll(state, key, earlier, now, selected) })
	if len(keys) > 0 {
		return "has a change to " + strings.Join(keys, ", ") + "; what is stored is shown, and what that brings from the source is not known until a poll", true
	}
	return "", false
}

// keyNeedsPoll reports whether the change of a source's key can bring what the store lacks. Any key that is not named here is assumed to.
func keyNeedsPoll(state *sync.State, key string, earlier, now history.Settings, records []store.Record) bool {
	lacksOneOf := func(these, others config.Names) bool {
		return slices.ContainsFunc(others, func(name string) bool { return !slices.Contains(these, name) })
	}
	before, after := earlier.Names(key), now.Names(key)
	switch key {
	case "packages", "repositories", "tags":
		return len(before) > 0 && (len(after) == 0 || lacksOneOf(before, after))
	case "exclude":
		return lacksOneOf(after, before)
	case "pins":
		// A pin on single bundles or in a file-based catalog chooses among what is stored. Any other names a release to download.
		return !state.Traits.IsCatalog && slices.ContainsFunc(slices.Concat(before, after), func(pin string) bool {
			repository, _, _ := strings.Cut(pin, ":")
			return slices.Contains(before, pin) != slices.Contains(after, pin) &&
				slices.ContainsFunc(records, func(r store.Record) bool { return r.Repository == repository && !r.SingleBundle })
		})
	case "paused":
		return now.Values[key] == ""
	case "convertCRDs", "strict":
		// If a release is now rejected, a poll tries older ones.
		return slices.ContainsFunc(records, func(r store.Record) bool { return !r.SingleBundle && len(r.Rejected) > 0 })
	}
	return key != "inferEdges"
}

// addRecalls names the new catalogs that would learn from an image what they served before. A plan uses no network, so it cannot.
func (t *trial) addRecalls(report *diff.Report, before history.State) {
	for _, c := range t.Catalogs {
		_, known := before.Settings(c.Name)
		if !known && t.Config.HasHolds(c.Name) && len(recall.Publishers(t.Config, c.Name)) > 0 {
			report.Unknowns = append(report.Unknowns, diff.Unknown{Catalog: c.Name, Message: "catalog " + c.Name +
				" is new to this store, and is shown as if nothing had been published; if something has, its holds go by that image and retain what it has"})
		}
	}
}

// addOpenReviews names the bundles that may pass their review once their images are read. A plan uses no network, so it cannot tell.
func (t *trial) addOpenReviews(report *diff.Report) {
	for _, c := range t.Catalogs {
		open, hasUntried := t.reviewer.Unanswered(c)
		if len(open) == 0 {
			continue
		}
		report.Changed = report.Changed || hasUntried
		report.Unknowns = append(report.Unknowns, diff.Unknown{Catalog: c.Name, Message: fmt.Sprintf(
			"a plan asks no registry, so it is not known whether catalog %s would let these through once their images are read: %s%s",
			c.Name, redact.FirstFew(open), t.side().aboutDerived(c.Name))})
	}
}

// addAwaitedImages names the catalogs with bundles that wait for images of which the store knows nothing. A plan asks no registry.
func (t *trial) addAwaitedImages(report *diff.Report) {
	for _, c := range t.Catalogs {
		if !c.Derived || !t.Config.AwaitsImages(&c.Config) {
			continue
		}
		known := t.Facts.Copies(t.Config, c.Name)
		var unasked []string
		for _, subject := range c.Curation.Requests.Copies {
			if known.Of(subject) == (curate.Copy{}) {
				unasked = append(unasked, subject.Name)
			}
		}
		if len(unasked) > 0 {
			report.Changed = true
			report.Unknowns = append(report.Unknowns, diff.Unknown{Catalog: c.Name, Message: fmt.Sprintf(
				"catalog %s is shown as it is until the images of %s have been copied or found, and whether they can be is not known: %s%s",
				c.Name, words.Count(len(unasked), "bundle"), redact.FirstFew(unasked), t.side().aboutDerived(c.Name))})
		}
	}
}

// addHeldRemovals adds the catalogs that would hold removals under changed settings, their own or those of what they derive from.
// Their content stays as it is, so nothing else in the plan would show that the config does not take effect.
func (s Side) addHeldRemovals(report *diff.Report, before history.State) {
	isChanged := func(name string) bool {
		earlier, _ := before.Settings(name)
		now, _ := s.Served.Settings(name)
		return now.Differ(earlier)
	}
	for _, c := range s.Catalogs {
		held := c.Curation.Held
		stageIsChanged := slices.ContainsFunc(s.Config.Stages(c.Name), func(stage *config.Catalog) bool { return isChanged(stage.Name) })
		if len(held) > 0 && (stageIsChanged || slices.ContainsFunc(c.Roots, isChanged)) {
			message := fmt.Sprintf("the removal of %s would be held, so they stay as they are until an admin allows it: %s",
				words.Count(len(held), "package"), redact.FirstFew(held))
			report.AddRisk(diff.Risk{Code: diff.RemovalsHeld, Catalog: c.Name, Held: held, Message: message})
		}
	}
}

// addAnnouncement adds a CatalogSource that comes, goes or moves while its catalog stays.
func addAnnouncement(report *diff.Report, name string, earlier, now history.Settings) {
	risk := diff.Risk{Code: diff.CatalogRemoved, Catalog: name}
	switch {
	case now.Announcement == earlier.Announcement:
		return
	case now.Announcement.Off:
		risk.Message = fmt.Sprintf("the CatalogSource of source %s goes, so its Subscriptions get no more upgrades and no longer resolve", name)
	case earlier.Announcement.Off:
		risk.Code = diff.CatalogAnnounced
		risk.Message = fmt.Sprintf("source %s gets a CatalogSource, from which all that it holds can be installed, whatever rules leave out elsewhere", name)
	default:
		risk.Message = fmt.Sprintf("the CatalogSource of catalog %s moves to another namespace, so Subscriptions that name the old one no longer resolve", name)
	}
	report.AddRisk(risk)
}

// addMovedImages adds a catalog whose bundles OLM is to get from elsewhere.
func (s Side) addMovedImages(report *diff.Report, name string, earlier, now history.Settings) {
	add := func(format string, args ...any) {
		report.AddRisk(diff.Risk{Code: diff.ImagesMoved, Catalog: name, Message: fmt.Sprintf(format, args...) + s.aboutDerived(name)})
	}
	switch {
	case now.Images.Repository == earlier.Images.Repository && now.Images.FlatBundles == earlier.Images.FlatBundles:
	case now.Images.Repository == "":
		add("catalog %s goes back to inline manifests, so a bundle that is too large for an InstallPlan no longer installs", name)
	default:
		add("catalog %s sends OLM to the images in %s* once they are pushed, so its clusters must be able to pull from there",
			name, imageref.BundlesPrefix(now.Images.Repository, now.Images.FlatBundles))
	}
	moved := now.Images.Rewrites != earlier.Images.Rewrites
	switch {
	case now.Images.Mirror != "":
		if moved || now.Images.Mirror != earlier.Images.Mirror || now.Images.MaxPathDepth != earlier.Images.MaxPathDepth {
			add("catalog %s sends OLM to new places in %s once its images are copied, so its clusters must be able to pull from there", name, now.Images.Mirror)
		}
	case earlier.Images.Mirror != "":
		add("catalog %s no longer has a mirror, so its clusters must be able to pull from where its sources or `rewriteImages` say", name)
	case moved:
		add("`rewriteImages` of catalog %s changes, so its bundle images must be at their new places first; `catalogsync images` lists them", name)
	}
}

// addFindings adds what is wrong with a catalog's settings, if they have changed.
func (s Side) addFindings(report *diff.Report, c *build.Catalog, earlier, now history.Settings) {
	contentChanged := slices.ContainsFunc(report.Catalogs, func(changed diff.Catalog) bool { return changed.Name == c.Name })
	holdsRemovals := slices.ContainsFunc(report.Risks, func(risk diff.Risk) bool { return risk.Code == diff.RemovalsHeld && risk.Catalog == c.Name })
	if !contentChanged && !holdsRemovals && !now.Differ(earlier) && now.Images == earlier.Images {
		return
	}
	report.Findings = append(report.Findings, c.Findings...)
	if state := s.Source(c.Name); state != nil {
		report.Findings = append(report.Findings, lists.Filter(state.Findings, explain.IsAboutConfig)...)
	}
}
