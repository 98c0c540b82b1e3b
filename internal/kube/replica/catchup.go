package replica

import (
	"fmt"

	"catalogsync/internal/kube/announce"
	"catalogsync/sync"
)

// CatchUp compares this replica's catalogs with those that the leader has announced. It is for use by one goroutine.
type CatchUp struct {
	announcer *announce.Announcer
	daemon    Daemon
	// newStore is set if this replica started with nothing.
	newStore bool
	// lastDigests holds each catalog's announced digest as of the previous round, so that one announcement causes one poll.
	lastDigests map[string]string
}

// NewCatchUp returns a CatchUp that has seen no announcement.
func NewCatchUp(announcer *announce.Announcer, daemon Daemon, newStore bool) *CatchUp {
	return &CatchUp{announcer: announcer, daemon: daemon, newStore: newStore}
}

// PollIfBehind polls a catalog's sources when the leader announces content that this replica lacks. On the leader it only notes the digests.
func (u *CatchUp) PollIfBehind(catalogs announce.Catalogs, leading bool) {
	digests := map[string]string{}
	for _, c := range catalogs {
		announced, previous := u.announcer.AnnouncedDigest(c), u.lastDigests[c.Name]
		digests[c.Name] = announced
		if leading || announced == "" || announced == previous || announced == c.Digest() {
			continue
		}
		// A registry's list does not show that a release was pushed again, so it takes a recheck to find one.
		// A replica that has just started needs none, because its first poll reads everything.
		request := sync.Request{Recheck: previous != "" || !c.InFirstPoll()}
		for _, source := range c.Roots {
			u.daemon.Poll(source, request)
		}
	}
	u.lastDigests = digests
}

// WhyUnready returns an error if this replica would give OLM less than the leader does.
// Ask it only while another replica is ready, because a catalog that does not answer at all blocks every install.
func (u *CatchUp) WhyUnready(catalogs announce.Catalogs) error {
	for _, c := range catalogs {
		// If the leader lacks the same content, the two digests match.
		if announced := u.announcer.AnnouncedDigest(c); announced == "" || announced == c.Digest() {
			continue
		}
		// A replica that kept its store serves what it did before. An upgrade may have changed its digest, so waiting would stall the rollout.
		switch {
		case c.Empty():
			return fmt.Errorf("catalog %s is published, and this replica has none of it yet; another replica is ready", c.Name)
		case u.newStore && c.Incomplete():
			return fmt.Errorf("catalog %s is published, and this replica has only a part of it yet; another replica is ready", c.Name)
		case u.newStore && c.AwaitsImages():
			return fmt.Errorf("catalog %s has serveImages, and this replica has not yet found all its images; another replica is ready", c.Name)
		}
	}
	return nil
}
