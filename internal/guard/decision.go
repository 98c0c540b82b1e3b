package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// reason is why an item goes or is kept.
type reason string

// The reasons for which an item goes.
const (
	// blocked means that a block names all of it. Nothing overrides that.
	blocked reason = "blocked"
	// leftOut means that the config leaves it out, or that it is stored and has no place in the catalog.
	leftOut reason = "left-out"
	// confirmed means that the store saw it removed or replaced.
	confirmed reason = "confirmed"
	// absent means that a sound listing lacks it, and that such items are few.
	absent reason = "absent"
	// allowed means that it would be held, had the admin not allowed removals.
	allowed reason = "allowed"
)

// The reasons for which an item is kept.
const (
	// failed means that a failure, damage or a rejected release may hide it. Allowing removals does not override that.
	failed reason = "failed"
	// held means that its absence looks like an accident.
	held reason = "held"
)

// verdict says what becomes of an item that would vanish, or why one is not added.
type verdict struct {
	file   string
	item   Item
	reason reason
	// why explains a verdict that keeps the file, and says what to do.
	why string
	// absentFrom has the sources whose removal bound the item counts towards.
	absentFrom []*origin
}

// keeps reports whether the item's file must stay as it is.
func (v verdict) keeps() bool { return v.reason == failed || v.reason == held }

func (v *verdict) follow(other verdict) { v.reason, v.why = other.reason, other.why }

func (j *judgement) keptFiles() map[string]bool {
	return lists.Set(lists.Filter(j.verdicts, verdict.keeps), func(v verdict) string { return v.file })
}

// Decision says what an output is to do with each file: write it, keep it as it is, or delete it.
type Decision struct {
	// Write has the wanted files that may be written, with their items as the output is to record them.
	Write Files
	// Keep has the files that the output holds and that must stay as they are, but for the bundles in them that are blocked.
	Keep Files
	// Waits is what the output is to record, and to give back as Output.Waits.
	Waits map[string]time.Time

	unwanted, wanted Files
	verdicts         []verdict
}

func (j *judgement) decision() Decision {
	d := Decision{Write: Files{}, Keep: Files{}, unwanted: Files{}, wanted: j.wanted, verdicts: j.verdicts}
	kept := j.keptFiles()
	d.Waits = map[string]time.Time{}
	for file, wait := range j.waits {
		if kept[file] {
			d.Waits[wait.key] = wait.until
		}
	}
	for file, items := range j.before.Files {
		if kept[file] {
			d.Keep[file] = items
		} else if j.wanted[file] == nil {
			d.unwanted[file] = items
		}
	}
	for file, items := range j.wanted {
		if kept[file] {
			continue
		}
		for _, item := range items {
			// An item that records no release may be any of them.
			item.Late = len(kept) > 0 && !slices.ContainsFunc(j.before.Files[file], func(old Item) bool {
				return !old.Late && old.mayShareSource(item) && (old.Release == item.Release || old.Repository == "")
			})
			d.Write[file] = append(d.Write[file], item)
		}
	}
	return d
}

// Partial reports whether any file is kept, or is not added.
func (d Decision) Partial() bool { return slices.ContainsFunc(d.verdicts, verdict.keeps) }

// Deletions returns the files to delete, once the output has tried to write the others. The earlier release of a whole package
// may be its last copy, so it is among the postponed if the release that replaces it is among the unwritten.
func (d Decision) Deletions(unwritten map[string]error) (due, postponed []string) {
	unreplaced := map[string]bool{}
	for file := range unwritten {
		for _, item := range d.wanted[file] {
			if item.isWholePackage() && item.Removed.IsZero() {
				unreplaced[item.Repository] = true
			}
		}
	}
	for file, items := range d.unwanted {
		if unreplaced[items[0].Repository] {
			postponed = append(postponed, file)
		} else {
			due = append(due, file)
		}
	}
	return due, postponed
}

// Err tells the user what is kept or not added, and why, in a line for each cause. It is nil if the output may become all that is wanted.
// describe gives a file's name for the user, and the words that say what became of it.
func (d Decision) Err(describe func(file string) (name, fate string)) error {
	kept := lists.Distinct(lists.Filter(d.verdicts, verdict.keeps), func(v verdict) string { return v.file })
	cause := func(v verdict) string { return v.why }
	byCause, firsts := lists.Group(kept, cause), lists.Distinct(kept, cause)
	// The causes that affect most come first, since a status cuts a long message short.
	slices.SortStableFunc(firsts, func(a, b verdict) int { return cmp.Compare(len(byCause[b.why]), len(byCause[a.why])) })
	var lines []error
	for _, first := range firsts {
		name, fate := describe(first.file)
		others := lists.Map(byCause[first.why][1:], func(v verdict) string {
			name, _ := describe(v.file)
			return name
		})
		if len(others) > 0 {
			first.why += " (likewise: " + redact.FirstFew(others) + ")"
		}
		lines = append(lines, fmt.Errorf("%s %s, since %s", redact.Line(name), fate, redact.Line(first.why)))
	}
	return errors.Join(lines...)
}
