package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/sync"
)

// An API server that neither answers nor refuses keeps a new pod unready for this long at most.
const startupPatience = 15 * time.Second

var errStarting = errors.New("the cluster's objects have not been read yet")

// publishedDigest returns what the leader last announced, or "".
func (c *Controller) publishedDigest(t *target) string {
	if o := c.catalogSources[t.catalogSource.namespace].get(t.Name); c.client.owns(o) {
		return annotation(o, digestAnnotation)
	}
	return ""
}

// followDigests has a replica poll when the leader announces content that it lacks.
func (c *Controller) followDigests(p *pass, leading bool) {
	digests := map[string]string{}
	for _, t := range p.targets {
		published, previous := c.publishedDigest(t), c.digests[t.Name]
		if digests[t.Name] = published; leading || published == "" || published == previous || published == t.Digest() {
			continue
		}
		for _, source := range t.Config.Sources {
			// The list does not show a release that was pushed again. A first poll reads everything anyway.
			c.daemon.Poll(source, sync.Request{Recheck: previous != "" || !t.pending()})
		}
	}
	c.digests = digests
}

// whyUnready keeps OLM away from a replica that would answer with nothing, but only while it can go to another.
func (c *Controller) whyUnready(p *pass, legacyAnswered bool) error {
	starting := time.Since(c.started) < startupPatience
	if !legacyAnswered && starting {
		return errStarting
	}
	if c.peers == nil {
		return nil
	}
	answered, anotherIsReady, _ := c.peers.state()
	unanswered := slices.ContainsFunc(slices.Collect(maps.Values(c.catalogSources)), func(v *view) bool { return !v.answered() })
	if (unanswered || !answered) && starting {
		return errStarting
	}
	for _, t := range p.targets {
		// Its sources may have been emptied since, but then the leader will say so too.
		if published := c.publishedDigest(t); anotherIsReady && len(t.Packages()) == 0 && published != "" && published != t.Digest() {
			return fmt.Errorf("catalog %s is published, and this replica has none of it yet; another replica is ready", t.Name)
		}
	}
	return nil
}
