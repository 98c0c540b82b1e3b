package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Check returns why OLM would refuse the channel, or nil.
func (c *Channel) Check() error {
	_, err := c.chain()
	return err
}

func (c *Channel) chain() ([]Entry, error) {
	heads := c.Heads()
	switch {
	case len(c.position) < len(c.entries):
		return nil, errors.New("it lists a bundle twice")
	case len(heads) == 0:
		return nil, errors.New("it has no head, which is an entry that no other replaces or skips")
	case len(heads) > 1:
		return nil, fmt.Errorf("it has %d heads, among them %s and %s", len(heads), heads[0].Name, heads[1].Name)
	}
	var chain []Entry
	for entry, present := heads[0], true; present; entry, present = c.Entry(entry.Replaces) {
		chain = append(chain, entry)
		if len(chain) > len(c.entries) {
			return nil, fmt.Errorf("its replaces chain runs in a circle through %s", entry.Name)
		}
	}
	return chain, nil
}

// Cycle is a path of names that leads back to its start.
type Cycle []string

func (c Cycle) String() string { return strings.Join(c, " → ") }

// Cycle returns a cycle through replaces and skips, or nil if there is none.
func (c *Channel) Cycle() Cycle {
	var trail []string
	onTrail, cleared := map[string]bool{}, map[string]bool{}
	var visit func(name string) Cycle
	visit = func(name string) Cycle {
		entry, present := c.Entry(name)
		if !present || cleared[name] {
			return nil
		}
		if onTrail[name] {
			return append(trail[slices.Index(trail, name):], name)
		}
		trail, onTrail[name] = append(trail, name), true
		for _, older := range append([]string{entry.Replaces}, entry.Skips...) {
			if cycle := visit(older); cycle != nil {
				return cycle
			}
		}
		trail, cleared[name] = trail[:len(trail)-1], true
		return nil
	}
	for _, entry := range c.entries {
		if cycle := visit(entry.Name); cycle != nil {
			return cycle
		}
	}
	return nil
}

// ReachedInFBC returns the names that opm reaches from a head; it refuses a catalog that has any other entry.
// opm walks down the replaces chain, takes in what is skipped on the way, and stops at the first skipped entry.
func (c *Channel) ReachedInFBC(head string) map[string]bool {
	reached := map[string]bool{}
	var reach func(name string) (entry Entry, isNew bool)
	reach = func(name string) (Entry, bool) {
		entry, present := c.Entry(name)
		if !present || reached[name] {
			return entry, false
		}
		reached[name] = true
		for _, skipped := range entry.Skips {
			reach(skipped)
		}
		return entry, true
	}
	for entry, isNew := reach(head); isNew; {
		entry, isNew = reach(entry.Replaces)
	}
	return reached
}
