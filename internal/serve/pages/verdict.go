package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/redact"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/status"
	"catalogsync/internal/words"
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
	accent  tone = "accent"
)

type sourceState struct {
	status.Source
	Label string
	Tone  tone
	// Trouble continues a sentence that starts with the source's name, and Cause says why. Both are empty if all is well.
	Trouble, Cause   string
	Packages         int
	Errors, Warnings int
}

// ReadFailed reports whether the last poll that counts as a success could not read all that it listed.
func (s sourceState) ReadFailed() bool {
	return slices.ContainsFunc(s.Doubts, func(d status.Doubt) bool {
		return d.Reason == status.DownloadFailed || d.Reason == status.ListingFailed
	})
}

func statesOf(all status.Status, now time.Time) []sourceState {
	var states []sourceState
	for _, source := range all.Sources {
		var own status.Catalog
		if i := slices.IndexFunc(all.Catalogs, func(c status.Catalog) bool { return c.Name == source.Name }); i >= 0 {
			own = all.Catalogs[i]
		}
		state := stateOf(source, own, now)
		state.Errors, state.Warnings = explain.CountFindings(all, source.Name)
		states = append(states, state)
	}
	return states
}

func stateOf(source status.Source, own status.Catalog, now time.Time) sourceState {
	state := sourceState{Source: source, Packages: own.Packages}
	as := func(label string, tone tone, trouble, cause string) sourceState {
		state.Label, state.Tone, state.Trouble, state.Cause = label, tone, trouble, cause
		return state
	}
	mistake := slices.IndexFunc(source.Findings, explain.IsAboutConfig)
	doubt, incomplete := source.Doubts.Missing()
	switch {
	case source.Phase == status.Failed:
		return as("Failed", bad, "is failing", source.Message)
	case source.Loading() && source.Phase == status.Pending:
		return as("Loading", neutral, "", "")
	case !source.RefreshDue.IsZero() && now.Sub(source.RefreshDue) > staleAfter:
		return as("Stale", bad, "is stale", "a successful poll was due "+words.Relative(source.RefreshDue, now))
	case own.Packages == 0 && source.Paused:
		return as("Paused", warning, "serves nothing", source.Message)
	case own.Packages == 0 && source.Phase != status.Pending:
		return as("Empty", bad, "serves nothing", cmp.Or(source.Message, "all that it held has been removed, or is left out by its settings"))
	case len(source.Held) > 0:
		trouble := "has " + words.Count(len(source.Held), "removal") + " held"
		return as("Degraded", warning, trouble, "what has gone from the source is still served ("+source.Held[0].Reason+")")
	case source.Phase == status.Degraded:
		return as("Degraded", warning, "is degraded", source.Message)
	case source.Phase == status.Succeeded && incomplete:
		return as("Incomplete", warning, "is incomplete", doubt.String())
	case source.Phase == status.Succeeded && len(own.Missing) > 0:
		return as("Incomplete", warning, "lacks what its config names", unmatchedMessage(own))
	case mistake >= 0:
		return as(string(source.Phase), warning, "has a setting that does not do what it says", source.Findings[mistake].Message)
	case source.Paused:
		return as("Paused", neutral, "", "")
	case source.Phase == status.Succeeded:
		return as("Succeeded", good, "", "")
	}
	return as(string(source.Phase), neutral, "", "")
}

func unmatchedMessage(c status.Catalog) string {
	return "nothing matches " + strings.Join(c.Missing, ", ") + " in its `packages`"
}

// verdict is the first thing on the front page.
type verdict struct {
	Headline string
	Tone     tone
	// Troubled are the sources that need an admin, the gravest first.
	Troubled []sourceState
	Loading  []sourceState
	// Problems are those that belong to no source's row.
	Problems []problem
	// Installs are those that are blocked, removed or stranded.
	Installs installList
}

// problem has a URL if some page tells more of it.
type problem struct{ Text, URL string }

func judge(all status.Status, sources []sourceState, live installs.Live) verdict {
	const installsShown = 10
	v := verdict{Problems: problemsOf(all, sources), Installs: listInstalls(live, live.NeedingAttention(), installsShown)}
	if live.Problem != "" {
		v.Problems = append(v.Problems, problem{Text: "Installs cannot be reported: " + live.Problem})
	}
	paused, pending := 0, 0
	for _, source := range sources {
		switch {
		case source.Trouble != "":
			v.Troubled = append(v.Troubled, source)
		case source.Paused:
			paused++
		case source.Loading():
			v.Loading = append(v.Loading, source)
		case source.Phase == status.Pending:
			pending++
		}
	}
	slices.SortStableFunc(v.Troubled, func(a, b sourceState) int { return cmp.Compare(a.Tone, b.Tone) }) // "error" comes before "warning".
	switch {
	case v.Installs.Total == 1:
		only := v.Installs.Groups.Items[0]
		v.Tone, v.Headline = bad, "An install of "+only.Package+" is "+only.Word()
	case v.Installs.Total > 1:
		v.Tone, v.Headline = bad, words.Count(v.Installs.Total, "install")+" need attention"
	case len(v.Troubled) == 1:
		v.Tone, v.Headline = v.Troubled[0].Tone, "Source "+v.Troubled[0].Name+" "+v.Troubled[0].Trouble
	case len(v.Troubled) > 1:
		v.Tone, v.Headline = v.Troubled[0].Tone, words.Count(len(v.Troubled), "source")+" need attention"
	case len(v.Problems) > 0:
		v.Tone, v.Headline = warning, words.Count(len(v.Problems), "problem")+" to look at"
	case len(v.Loading) > 0:
		v.Tone, v.Headline = neutral, "Still loading "+words.Count(len(v.Loading), "source")
	case pending > 0:
		v.Tone, v.Headline = neutral, "Serving what is stored, while polling "+words.Count(pending, "source")
	case len(sources) == 0:
		v.Tone, v.Headline = neutral, "No sources yet"
	case paused == len(sources):
		v.Tone, v.Headline = neutral, "Every source is paused"
	case paused > 0:
		v.Tone, v.Headline = good, "Catalogs are fresh, with "+words.Count(paused, "source")+" paused"
	default:
		v.Tone, v.Headline = good, "Every catalog is fresh"
	}
	return v
}

func problemsOf(all status.Status, sources []sourceState) (problems []problem) {
	add := func(url, format string, args ...any) {
		problems = append(problems, problem{fmt.Sprintf(format, args...), url})
	}
	if all.ConfigError != "" {
		add("", "The config was not reloaded: %s", all.ConfigError)
	}
	if len(all.RestartNeeded) > 0 {
		add("", "Restart needed: the config has changed %s, which a reload cannot apply.", strings.Join(all.RestartNeeded, " and "))
	}
	if all.Kubernetes != nil {
		for _, text := range all.Kubernetes.Problems {
			add("", "Kubernetes: %s", text)
		}
	}
	for _, p := range all.Publishings() {
		if p.Error != "" {
			add(catalogURL(p.Catalog)+"#publishing", "Publishing %s failed: %s", p.Catalog, p.Error)
		}
	}
	for _, c := range all.Catalogs {
		if c.Mirror.IsBehind() {
			add(catalogURL(c.Name)+"#mirror", "%s", mirrorProblem(c.Name, *c.Mirror))
		}
		if len(c.Held) > 0 {
			held := words.Count(len(c.Held), "removal")
			add(catalogURL(c.Name)+"#held", "Catalog %s has %s held, and serves them as they were: %s.", c.Name, held, redact.FirstFew(c.Held))
		}
	}
	// What a derived catalog lacks may be in a source that has yet to arrive.
	if slices.ContainsFunc(sources, sourceState.Loading) {
		return problems
	}
	for _, c := range all.Catalogs {
		page := catalogURL(c.Name)
		switch mistake := slices.IndexFunc(c.Findings, explain.IsAboutConfig); {
		case slices.ContainsFunc(sources, func(s sourceState) bool { return s.Name == c.Name }):
		case c.AwaitsMemory:
			add(pendingURL(c.Name), "Catalog %s lets nothing through its holds until this store has learnt what was served before.", c.Name)
		case c.Packages == 0 && len(c.Waiting) > 0:
			add(pendingURL(c.Name), "Catalog %s serves nothing yet: all that it would have is waiting.", c.Name)
		case c.Packages == 0 && len(c.Missing) > 0:
			add(page, "Catalog %s serves nothing: %s.", c.Name, unmatchedMessage(c))
		case c.Packages == 0:
			add(page, "Catalog %s serves nothing: its sources are empty, or its rules keep everything out.", c.Name)
		case len(c.Missing) > 0:
			add(page, "Catalog %s lacks what its config names: %s.", c.Name, unmatchedMessage(c))
		case mistake >= 0:
			add(page+"#findings", "In catalog %s: %s.", c.Name, c.Findings[mistake].WithoutOrigin())
		}
	}
	return problems
}

func mirrorProblem(name string, mirror status.Mirror) string {
	text := fmt.Sprintf("The mirror of catalog %s is behind: %s has %d of %s.", name, mirror.To, mirror.Copied, words.Count(mirror.Images, "image"))
	if mirror.Lost > 0 {
		text += fmt.Sprintf(" It has lost %d.", mirror.Lost)
	}
	if len(mirror.Failures) > 0 {
		text += fmt.Sprintf(" %s cannot be copied. The first failure: %s", words.Count(mirror.Failing, "image"), mirror.Failures[0].Message)
	}
	return text
}
