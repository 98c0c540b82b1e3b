package curate

import (
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
)

// cause is the part of an Absence that says why. The zero value means that there is none.
type cause struct {
	reason     catalog.Reason
	rule, text string
	until      time.Time
}

// absenceList has one item for each bundle of a package and each cause, in the order in which they were added.
type absenceList struct {
	source, pkg string
	// served is what is left of the package, or nil.
	served    *catalog.Package
	items     catalog.Absences
	positions map[bundleCause]int
}

type bundleCause struct {
	bundle string
	cause
}

// add lists the entries of a channel that have a cause.
func (l *absenceList) add(channel catalog.Channel, causes map[place]cause) {
	for _, entry := range channel.Entries {
		why, absent := causes[place{channel.Name, entry.Name}]
		if !absent {
			continue
		}
		key := bundleCause{entry.Name, why}
		if i, listed := l.positions[key]; listed {
			l.items[i].Channels = append(l.items[i].Channels, channel.Name)
			continue
		}
		if l.positions == nil {
			l.positions = map[bundleCause]int{}
		}
		l.positions[key] = len(l.items)
		l.items = append(l.items, catalog.Absence{
			Reason: why.reason, Source: l.source, Rule: why.rule, Message: redact.Line(why.text), Until: why.until,
			Channels: []string{channel.Name}, ServedElsewhere: l.served != nil && l.served.Bundle(entry.Name) != nil,
		}.Of(l.pkg, entry.Bundle))
	}
}

// addAbsences lists what a cut lacks: the entries that have a cause, and those that the repair had to leave out.
func (c *cut) addAbsences(list *absenceList, causes map[place]cause) {
	for at, text := range c.notJoined {
		causes[at] = cause{reason: catalog.NotJoined, text: text}
	}
	for _, channel := range c.source.Channels {
		list.add(channel, causes)
	}
}
