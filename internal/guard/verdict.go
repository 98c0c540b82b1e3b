package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"catalogsync/internal/redact"
)

// Reason is why an item goes or is kept.
type Reason string

// The reasons for which an item goes.
const (
	// LeftOut means that the config leaves it out, or that it is stored and has no place in the catalog.
	LeftOut Reason = "left-out"
	// Confirmed means that the store saw it removed or replaced.
	Confirmed Reason = "confirmed"
	// Absent means that a sound listing lacks it, and that such items are few.
	Absent Reason = "absent"
	// Allowed means that it would be held, had the admin not allowed removals.
	Allowed Reason = "allowed"
)

// The reasons for which an item is kept.
const (
	// Failed means that a failure, damage or a rejected release may hide it. Allowing removals does not override that.
	Failed Reason = "failed"
	// Held means that its absence looks like an accident.
	Held Reason = "held"
)

// Verdict says what becomes of an item that would vanish.
type Verdict struct {
	File   string
	Item   Item
	Reason Reason
	// Why explains a verdict that keeps the item, and says what to do.
	Why string
}

// Keeps reports whether the item's file must stay as it is.
func (v Verdict) Keeps() bool { return v.Reason == Failed || v.Reason == Held }

// Verdicts may have several for one file.
type Verdicts []Verdict

// Kept returns the files that must stay as they are, each with the first verdict that keeps it.
func (all Verdicts) Kept() map[string]Verdict {
	kept := map[string]Verdict{}
	for _, v := range slices.Backward(all) {
		if v.Keeps() {
			kept[v.File] = v
		}
	}
	return kept
}

// ToRecord returns the items of now as the output is to record them. While anything is kept, what is new is marked,
// so that additions do not make a held share look small, and so release it.
func (all Verdicts) ToRecord(before, now Files) Files {
	if !slices.ContainsFunc(all, Verdict.Keeps) {
		return now
	}
	marked := make(Files, len(now))
	for file, items := range now {
		for _, item := range items {
			// An item that records no release may be any of them.
			item.Late = !slices.ContainsFunc(before[file], func(old Item) bool {
				return !old.Late && old.mayShareSource(item) && (old.Release == item.Release || old.Repository == "")
			})
			marked[file] = append(marked[file], item)
		}
	}
	return marked
}

// Err tells the user what is kept and why, in a line for each cause. It is nil if nothing is kept.
// describe gives a file's name for the user, and the words that say what became of it.
func (all Verdicts) Err(describe func(file string) (name, fate string)) error {
	var causes []string
	subjects, seen := map[string][]string{}, map[string]bool{}
	for _, v := range all {
		if !v.Keeps() || seen[v.File] {
			continue
		}
		if seen[v.File] = true; subjects[v.Why] == nil {
			causes = append(causes, v.Why)
		}
		subjects[v.Why] = append(subjects[v.Why], v.File)
	}
	// The causes that affect most come first, since a status cuts a long message short.
	slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(len(subjects[b]), len(subjects[a])) })
	var lines []error
	for _, why := range causes {
		var names []string
		for _, file := range subjects[why] {
			name, _ := describe(file)
			names = append(names, name)
		}
		_, fate := describe(subjects[why][0])
		if len(names) > 1 {
			why += " (likewise: " + redact.FirstFew(names[1:]) + ")"
		}
		lines = append(lines, fmt.Errorf("%s %s, since %s", redact.Line(names[0]), fate, redact.Line(why)))
	}
	return errors.Join(lines...)
}
