package graph

import (
	"cmp"
	"fmt"
	"slices"
)

// WhyStuck says in words why a path that does not arrive ends where it does. last is its last step, or the installed bundle if it has none.
func (c *Channel) WhyStuck(olm OLM, last Node) string {
	name := cmp.Or(last.Name, last.Version)
	if back, found := c.Next(olm, last); found {
		return fmt.Sprintf("%s leads back to %s, so the upgrades go round in a circle", name, back.Name)
	}
	candidates := c.offers(last)
	if len(candidates) == 0 {
		if chain := c.Chain(); len(chain) > 0 && rankOf(chain[0].Node).known && Compare(last, chain[0].Node) > 0 {
			return fmt.Sprintf("%s is above the channel's head, %s, and nothing leads on from it", name, chain[0].Name)
		}
		return fmt.Sprintf("nothing in the channel replaces %s, skips it, or has it in its skipRange", name)
	}
	best := c.entries[slices.MaxFunc(candidates, func(a, b int) int { return c.ranks()[a].compare(c.ranks()[b]) })]
	switch {
	case olm == V1:
		return fmt.Sprintf("%s leads on only to %s, and OLM v1 takes nothing but a higher version", name, best.Name)
	case c.skipped[best.Name]:
		skipper := c.entries[slices.IndexFunc(c.entries, func(e Entry) bool { return slices.Contains(e.Skips, best.Name) })]
		return fmt.Sprintf("%s leads on to %s, which OLM v0 never installs, since %s skips it", name, best.Name, skipper.Name)
	case !slices.Contains(c.choices[V0](), c.position[best.Name]):
		return fmt.Sprintf("%s leads on to %s, which OLM v0 never installs, since it is not on the head's replaces chain", name, best.Name)
	}
	return fmt.Sprintf("%s is in its own skipRange, so OLM v0 looks no further", name)
}
