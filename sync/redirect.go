package sync

import (
	"catalogsync/config"
	"catalogsync/internal/redirect"
)

// BundleImages returns the ledger of the images that `serveImages` sends OLM to.
func (e *Engine) BundleImages() *redirect.Ledger { return e.images }

// redirected returns the catalog with each bundle's image as it is to be served now. previous may be nil.
// A catalog never changes, so the result is a copy unless nothing is new.
func (e *Engine) redirected(c, previous *Catalog, followers []*follower) *Catalog {
	served := func(publish config.Publish) redirect.Packages {
		if !publish.ServeImages {
			return nil
		}
		return e.images.Of(publish.Repository)
	}
	input := redirect.Input{Curated: c.curation.Snapshot, Own: served(c.Config.Publish), OfSource: map[string]redirect.Packages{}, Rewrites: c.Config.RewriteImages}
	for _, name := range c.Config.Sources {
		if f := findFollower(followers, name); f != nil && name != c.Name {
			input.OfSource[name] = served(f.keeper.Config.Publish)
		}
	}
	if previous != nil {
		input.Previous = previous.redirect
	}
	result := redirect.Apply(input)
	if result == c.redirect {
		return c
	}
	next := *c
	next.Snapshot, next.redirect = result.Served, result
	next.servingFindings = append(checkListingSize(&next), result.Findings(c.Name)...)
	return &next
}
