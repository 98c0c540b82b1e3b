package pages

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/status"
)

// staleAfter is how late a refresh may be. The alert CatalogsyncSourceStale allows the same.
const staleAfter = 15 * time.Minute

// tone is a CSS class that colours a state.
type tone string

const (
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "error"
	neutral tone = "neutral"
)

type sourceState struct {
	status.Source
	Label            string
	Tone             tone
	Errors, Warnings int
}

func stateOf(source status.Source, now time.Time) sourceState {
	state := sourceState{source, string(source.Phase), neutral, source.Count(catalog.Error), source.Count(catalog.Warning)}
	switch {
	case source.Phase == status.Failed:
		state.Tone = bad
	case !source.RefreshDue.IsZero() && now.Sub(source.RefreshDue) > staleAfter:
		state.Label, state.Tone = "Stale", bad
	case source.Phase == status.Degraded:
		state.Tone = warning
	case source.Phase == status.Succeeded && !source.Doubts.Whole():
		state.Label, state.Tone = "Incomplete", warning
	case source.Paused:
		state.Label = "Paused"
	case source.Phase == status.Succeeded:
		state.Tone = good
	}
	return state
}

// verdict is the first thing on the front page.
type verdict struct {
	Headline string
	Tone     tone
	// Problems are those that belong to no source's row.
	Problems []string
}

func judge(now status.Status, sources []sourceState) verdict {
	var v verdict
	if now.ConfigError != "" {
		v.Problems = append(v.Problems, "The config was not reloaded: "+now.ConfigError)
	}
	if now.Kubernetes != nil {
		for _, problem := range now.Kubernetes.Problems {
			v.Problems = append(v.Problems, "Kubernetes: "+problem)
		}
	}
	tones, pending := map[tone]int{}, 0
	for _, source := range sources {
		tones[source.Tone]++
		if source.Phase == status.Pending && !source.Paused {
			pending++
		}
	}
	for _, p := range now.Publishings() {
		if p.Error != "" {
			v.Problems = append(v.Problems, fmt.Sprintf("Publishing %s failed: %s", p.Catalog, p.Error))
		}
	}
	switch {
	case tones[bad] > 0:
		v.Tone, v.Headline = bad, count(tones[bad], "source")+" failing or stale"
	case tones[warning] > 0:
		v.Tone, v.Headline = warning, count(tones[warning], "source")+" degraded"
	case len(v.Problems) > 0:
		v.Tone, v.Headline = warning, count(len(v.Problems), "problem")+" to look at"
	case pending > 0:
		v.Tone, v.Headline = neutral, "Waiting for the first poll of "+count(pending, "source")
	case len(sources) == 0:
		v.Tone, v.Headline = neutral, "No sources yet"
	case tones[good] == 0:
		v.Tone, v.Headline = neutral, "Every source is paused"
	case tones[neutral] > 0:
		v.Tone, v.Headline = good, "Catalogs are fresh, with "+count(tones[neutral], "source")+" paused"
	default:
		v.Tone, v.Headline = good, "Every catalog is fresh"
	}
	return v
}

type catalogCard struct {
	status.Catalog
	DisplayName string
	// From is empty for a source's own catalog.
	From   []string
	Sample capped[packageCard]
}

type overviewView struct {
	frame
	Verdict   verdict
	Sources   []sourceState
	Catalogs  []catalogCard
	Revisions []revision
}

func (s site) overview(w http.ResponseWriter, _ *http.Request) {
	const recentRevisions, changesEach, icons = 5, 6, 6
	now := s.daemon.Status()
	view := overviewView{frame: frame{Title: "Overview", Section: "overview"}, Revisions: s.revisions(sourceNames(now), recentRevisions, changesEach).Items}
	for _, source := range now.Sources {
		view.Sources = append(view.Sources, stateOf(source, time.Now()))
	}
	view.Verdict = judge(now, view.Sources)
	for _, state := range now.Catalogs {
		c := s.daemon.Catalog(state.Name)
		if c == nil {
			continue // A reload has just removed it.
		}
		sample := first(icons, c.Packages())
		card := catalogCard{Catalog: state, DisplayName: c.Config.DisplayName, Sample: capped[packageCard]{cardsOf(c.Name, sample.Items), sample.More}}
		if !slices.Contains(c.Config.Sources, c.Name) {
			card.From = c.Config.Sources
		}
		view.Catalogs = append(view.Catalogs, card)
	}
	s.render(w, http.StatusOK, "overview", view)
}

type sourceView struct {
	frame
	Source   sourceState
	Findings capped[catalog.Finding]
}

func (s site) source(w http.ResponseWriter, request *http.Request) {
	const shown = 1000
	name := request.PathValue("source")
	for _, source := range s.daemon.Status().Sources {
		if source.Name == name {
			s.render(w, http.StatusOK, "source", sourceView{frame{Title: name}, stateOf(source, time.Now()), first(shown, errorsFirst(source.Findings))})
			return
		}
	}
	s.notFound(w, "source", name, clues{})
}

func sourceNames(now status.Status) []string {
	var names []string
	for _, source := range now.Sources {
		names = append(names, source.Name)
	}
	return names
}

func errorsFirst(findings []catalog.Finding) []catalog.Finding {
	var errs, warnings []catalog.Finding
	for _, finding := range findings {
		if finding.Severity == catalog.Error {
			errs = append(errs, finding)
		} else {
			warnings = append(warnings, finding)
		}
	}
	return append(errs, warnings...)
}
