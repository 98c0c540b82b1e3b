package reconcile

import (
	"errors"
	"slices"
	"time"

	"catalogsync/internal/build"
	"catalogsync/internal/kube/announce"
)

// An API server that neither answers nor refuses keeps a new pod unready for this long at most.
const startupTimeout = 15 * time.Second

var errStarting = errors.New("the cluster's objects have not been read yet")

// Ready returns why this replica should get no traffic yet, or nil.
func (l *Loop) Ready() error { return *l.unready.Load() }

// whyUnready keeps OLM away from a replica that would answer with nothing, but only briefly or while OLM can go to another.
func (l *Loop) whyUnready(catalogs announce.Catalogs, legacyLoading bool) error {
	starting := time.Since(l.started) < startupTimeout
	if starting && legacyLoading {
		return errStarting
	}
	if l.peers == nil {
		return nil
	}
	switch peers := l.peers.State(); {
	case starting && (peers.Loading || l.announcer.Loading()):
		return errStarting
	case peers.AnotherIsReady:
		return l.catchUp.WhyUnready(catalogs)
	}
	return nil
}

// awaitsAges returns an error while a new replica is finding out what was served before. After a failure to, it goes on with what it has.
func (l *Loop) awaitsAges() error {
	if slices.ContainsFunc(l.daemon.Catalogs(), (*build.Catalog).IsRecalling) {
		return errors.New("this replica is new, and has not learnt from the others which bundles minAge holds back")
	}
	return nil
}
