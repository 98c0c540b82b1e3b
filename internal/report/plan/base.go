package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/diff"
	"catalogsync/internal/finding"
	"catalogsync/internal/history"
	"catalogsync/internal/lists"
	"catalogsync/internal/recall"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
)

// Side is the catalogs under one config.
type Side struct {
	*build.Build
	Served history.State
	// Polls is empty in a plan that polls nothing.
	Polls []status.Source
}

// Outcome is a plan against a base config.
type Outcome struct {
	diff.Report
	// Incomplete is set if a source or an image could not be read whole. The report's unknowns say which.
	Incomplete bool
}

// Between reports on the changes from a base config to the next, for both of which the sources have been read.
// unreadImages says why a published image could not be read, by its repository.
func Between(before, after Side, changes []diff.Catalog, unreadImages map[string]error) Outcome {
	gate.MarkApproved(changes, after.Build)
	o := Outcome{Report: diff.NewReport(changes)}
	o.Graphs = &diff.Graphs{Before: graphsOf(before.Build), After: graphsOf(after.Build)}
	after.addSettings(&o.Report, before.Served)
	known := lists.Set(before.findings(), func(found catalog.Finding) catalog.Finding { return found })
	o.Findings = slices.DeleteFunc(o.Findings, func(found catalog.Finding) bool { return known[found] || after.isOfTheRunner(found) })
	for _, poll := range after.Polls {
		o.addNewFindings(poll, before, after)
	}
	o.Findings = lists.Distinct(o.Findings, func(found catalog.Finding) catalog.Finding { return found })
	o.addUnread(before, after)
	if len(before.Catalogs) == 0 {
		o.Notes = append(o.Notes, "the base config is empty, so every catalog is new")
	}
	o.addWaiting(before, after)
	o.addAssumptions(after, unreadImages)
	o.addFolders(before.Config, after.Config)
	return o
}

// findings returns those of all catalogs and sources. What a base config has already is no reason to fail a change to it.
func (s Side) findings() []catalog.Finding {
	ofCatalogs := lists.FlatMap(s.Catalogs, func(c *build.Catalog) []catalog.Finding { return c.Findings })
	return append(ofCatalogs, lists.FlatMap(s.Polls, func(poll status.Source) []catalog.Finding { return poll.Findings })...)
}

// isOfTheRunner is true of a finding that comes only from having no store and copying no image.
func (s Side) isOfTheRunner(found catalog.Finding) bool {
	hasMirror := slices.ContainsFunc(s.Config.Catalogs, func(c config.Catalog) bool { return c.Mirror.To != "" })
	return found.Code == finding.AgesAssumed || (found.Code == finding.UncheckedImages && hasMirror)
}

func (s Side) poll(source string) status.Source {
	return lists.First(s.Polls, func(poll status.Source) bool { return poll.Name == source })
}

// addNewFindings adds what a source did not have under the base config.
func (o *Outcome) addNewFindings(poll status.Source, before, after Side) {
	known := lists.Set(before.poll(poll.Name).Findings, func(found catalog.Finding) catalog.Finding { return found })
	for _, found := range poll.Findings {
		switch {
		case known[found] || !(gate.Scope{Config: after.Config}).HasFinding(poll.Name, found):
		case found.Code == finding.RemovalsHeld:
			held := lists.Map(poll.Held, func(removal status.HeldRemoval) string { return removal.Item })
			o.AddRisk(diff.Risk{Code: diff.RemovalsHeld, Catalog: poll.Name, Held: held, Message: found.Message})
		default:
			o.Findings = append(o.Findings, found)
		}
	}
}

// addUnread names what could not be read under either config. A source that both have is named once.
func (o *Outcome) addUnread(before, after Side) {
	add := func(side Side, name, format string, args ...any) {
		message := redact.Line(fmt.Sprintf(format, args...)) + side.aboutDerived(name)
		o.Unknowns = append(o.Unknowns, diff.Unknown{Catalog: name, Message: message})
	}
	named := map[string]bool{}
	for _, side := range []Side{after, before} {
		for _, poll := range side.Polls {
			doubt, isMissing := lists.Find(poll.Doubts, func(d status.Doubt) bool { return d.Missing && d.Reason != status.NeverFilled })
			switch {
			case named[poll.Name]:
			case poll.Paused && isMissing:
				add(side, poll.Name, "source %s is paused, so it is not read and is shown as empty", poll.Name)
			case poll.Phase == status.Failed:
				o.Incomplete = true
				add(side, poll.Name, "source %s at %s cannot be read: %s", poll.Name, poll.Origin, poll.Message)
			case isMissing || slices.ContainsFunc(poll.Findings, func(f catalog.Finding) bool { return f.Code == finding.FetchFailed }):
				o.Incomplete = true
				add(side, poll.Name, "source %s at %s is read only in part: %s", poll.Name, poll.Origin, cmp.Or(poll.Message, doubt.String()))
			default:
				continue
			}
			named[poll.Name] = true
		}
	}
	for _, c := range after.Catalogs {
		if found, awaits := lists.Find(c.Findings, func(f catalog.Finding) bool { return f.Code == finding.AwaitsMemory }); awaits {
			o.Incomplete = true
			add(after, c.Name, "%s", found.Message)
		}
	}
	for _, risk := range gate.FailedReviews(after.Build) {
		o.Unknowns = append(o.Unknowns, diff.Unknown{Catalog: risk.Catalog, Package: risk.Package, Message: risk.Message + "; it is shown as waiting"})
	}
}

// addWaiting notes what the next config lets in and then holds back, since that shows in no change.
func (o *Outcome) addWaiting(before, after Side) {
	key := func(item pending.Item) [3]string { return [3]string{item.Catalog, item.Package, item.Bundle} }
	waited := lists.Set(pending.In(nil, before.Catalogs...).Waiting, key)
	for _, c := range after.Catalogs {
		waiting := lists.Filter(pending.In(nil, c).Waiting, func(item pending.Item) bool { return !waited[key(item)] })
		if len(waiting) == 0 {
			continue
		}
		o.Changed = true
		names := lists.Map(waiting, func(item pending.Item) string { return cmp.Or(item.Bundle, item.Package) + " (" + item.Reason + ")" })
		note := fmt.Sprintf("in catalog %s, %s would wait: %s", c.Name, words.Count(len(waiting), "more bundle"), redact.FirstFew(names))
		o.Notes = append(o.Notes, redact.Line(note))
	}
}

// addAssumptions says what stands in for the facts that only production has.
func (o *Outcome) addAssumptions(after Side, unreadImages map[string]error) {
	for _, c := range after.Catalogs {
		if !c.Derived {
			continue
		}
		if after.Config.AwaitsImages(&c.Config) {
			o.Notes = append(o.Notes, "catalog "+c.Name+" is shown as it will be once its images have been copied")
		}
		if c.Curation.Memory.Recalled || !slices.ContainsFunc(c.Config.Rules, config.Rule.IsHold) {
			continue
		}
		why := "it publishes no image"
		if from := recall.Publishers(after.Config, c.Name); len(from) > 0 {
			repository := from[0].Publish.Repository
			why = repository + " shows no image"
			if err := unreadImages[repository]; err != nil {
				why = fmt.Sprintf("%s cannot be read (%v)", repository, err)
			}
		}
		o.Notes = append(o.Notes, fmt.Sprintf("what catalog %s serves now is not known, since %s; "+
			"so it is shown as retaining nothing, and all that the base config's sources hold counts as past its minAge", c.Name, why))
	}
	if after.Config.Kubernetes.LegacyAPI {
		o.Notes = append(o.Notes, "the cluster's OperatorSources and CatalogSourceConfigs are not read")
	}
}

// addFolders names the sources that both configs read from one folder, where a pull request may have changed the files too.
func (o *Outcome) addFolders(base, next *config.Config) {
	var shared []string
	for _, source := range next.Sources {
		if source.Path != "" && slices.ContainsFunc(base.Sources, func(earlier config.Source) bool { return earlier.Path == source.Path }) {
			shared = append(shared, source.Name)
		}
	}
	if len(shared) > 0 {
		o.Notes = append(o.Notes, "both configs read the same files for source "+strings.Join(shared, ", ")+
			", so a change to those is not shown; to see one, give --base a file in a checkout of its own")
	}
}
