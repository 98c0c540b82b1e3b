package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"catalogsync/internal/diff"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

const (
	former    = "the former "
	ofCatalog = " of catalog "
	// quotedRules bounds a revision's header, which is never packed.
	quotedRules = 50
)

// Rule is a rule of the config as it stood at the time of a revision.
type Rule struct {
	// Place is how the revision names it, such as rules[2], the former rules[0], or rules[1] of catalog stage.
	Place string `json:"place"`
	Text  string `json:"text"`
}

// text returns the rule as a line of YAML, with its package first.
func (r ruleSetting) text() string {
	var values map[string]string
	_ = json.Unmarshal([]byte(r.Value), &values) // It was made by encode.
	parts := []string{fmt.Sprintf("package: %q", r.Package)}
	delete(values, "package")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if age, err := time.ParseDuration(value + "ns"); err == nil && key == "minAge" {
			value = strings.Replace(age.String(), "h0m0s", "h", 1)
		}
		parts = append(parts, key+": "+strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `"From":`, "from: ", `,"To":`, ", to: ").Replace(value))
	}
	return redact.Line("{" + strings.Join(parts, ", ") + "}")
}

// ruleAt returns the rule that a place such as rules[2] or rules[2].block starts with, and its number.
func (s Settings) ruleAt(place string) (rule ruleSetting, i int, found bool) {
	if _, err := fmt.Sscanf(place, "rules[%d]", &i); err != nil || i >= len(s.Rules) {
		return ruleSetting{}, 0, false
	}
	return s.Rules[i], i, true
}

// quoteChanged returns the rules among some changed settings. One that was edited is followed by what it said before.
func (s Settings) quoteChanged(earlier Settings, places []string) (quoted []Rule) {
	for _, place := range places[:min(len(places), quotedRules)] {
		if gone, isGone := strings.CutPrefix(place, former); isGone {
			rule, _, _ := earlier.ruleAt(gone)
			quoted = append(quoted, Rule{place, rule.text()})
		} else if rule, _, found := s.ruleAt(place); found {
			quoted = append(quoted, Rule{place, rule.text()})
			for i, old := range earlier.Rules {
				if old.Package == rule.Package && !slices.Contains(s.Rules, old) {
					quoted = append(quoted, Rule{fmt.Sprintf("%srules[%d]", former, i), old.text()})
				}
			}
		}
	}
	return quoted
}

// withReasons adds the rules that keep out the bundles which some changes have removed. They may be an earlier stage's.
func (r *round) withReasons(quoted []Rule, own Settings, changes []diff.Package) []Rule {
	bundles := lists.FlatMap(changes, func(change diff.Package) []diff.Bundle { return change.Bundles })
	quoted = slices.Clone(quoted)
	for _, bundle := range lists.Distinct(bundles, func(bundle diff.Bundle) string { return bundle.Reason }) {
		settings, suffix := own, ""
		if _, stage, isOfStage := strings.Cut(bundle.Reason, ofCatalog); isOfStage {
			settings, suffix = r.next.catalogs[stage].Settings, ofCatalog+stage
		}
		if rule, i, found := settings.ruleAt(bundle.Reason); found {
			quoted = append(quoted, Rule{fmt.Sprintf("rules[%d]%s", i, suffix), rule.text()})
		}
	}
	quoted = lists.Distinct(quoted, func(rule Rule) string { return rule.Place })
	return quoted[:min(len(quoted), quotedRules)]
}

// ruleBehind returns the text of the rule that a bundle's reason names, or "".
func (c Cause) ruleBehind(reason string) string {
	place, _, _ := strings.Cut(reason, ".")
	if _, stage, isOfStage := strings.Cut(reason, ofCatalog); isOfStage {
		place += ofCatalog + stage
	}
	return lists.First(c.Rules, func(rule Rule) bool { return rule.Place == place }).Text
}
