package publish

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"catalogsync/internal/export"
	"catalogsync/internal/status"
)

var errNothingToPublish = errors.New("there is nothing to publish until a source has synced")

// content is what a catalog serves.
type content struct {
	*export.Content
	// sound is set if the last polls met no problem, so that an empty catalog is worth a first push.
	sound bool
}

// content is not ready until the sources have been polled, since the published catalog may be ahead of the store.
func (j *job) content() (_ content, ready bool) {
	// The status is read first, so that the content is at least as new as what it says.
	sources := j.catalogs.SourceStates()
	served := j.catalogs.Content(j.target.Catalog)
	// During a reload, the content may already be that of a config which publishes elsewhere.
	if served == nil || served.Publish != j.target.Publish {
		return content{}, false
	} else if j.target.LooksOnly {
		return content{Content: served}, true
	}
	sound := true
	for _, known := range served.Known.Sources {
		i := slices.IndexFunc(sources, func(state status.Source) bool { return state.Name == known.Name })
		if i < 0 {
			sound = false
			continue
		}
		if sources[i].Phase == status.Pending && !sources[i].Paused {
			return content{}, false
		}
		ready = ready || !sources[i].Doubts.Has(status.NeverSynced, "")
		sound = sound && sources[i].Phase == status.Succeeded
	}
	return content{served, sound}, ready && !served.AwaitsAges
}

// unfitForFirstPush says why a registry that has no catalog yet is better left so, or returns nil.
func (c content) unfitForFirstPush(empty bool) error {
	for _, source := range c.Known.Sources {
		if source.Doubts.Has(status.NeverSynced, "") {
			return fmt.Errorf("the first push waits for source %s, which has never been synced", source.Name)
		}
	}
	if empty && !c.sound {
		return errNothingToPublish
	}
	return nil
}

// key changes whenever a push could have another outcome. What the sources know matters only while the guard keeps something.
func (c content) key(guarded bool) [sha256.Size]byte {
	// Neither these types nor a hash can make encoding fail.
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_, _, _ = encoder.Encode(c.Curated.Digest()), encoder.Encode(c.Origins), encoder.Encode(c.Rewrites)
	if guarded {
		_, _ = encoder.Encode(c.Known), encoder.Encode(c.sound)
	}
	return [sha256.Size]byte(sum.Sum(nil))
}
