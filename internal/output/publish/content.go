package publish

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/internal/guard"
	"catalogsync/internal/output/export"
	"catalogsync/internal/status"
)

var errNothingToPublish = errors.New("there is nothing to publish until a source has synced")

// content is what a catalog serves.
type content struct {
	*export.Content
	// sound is set if the last polls met no problem, so that an empty catalog is worth a first push.
	sound bool
	// newestImage is the latest time at which another store may have pushed an image that is being judged.
	newestImage time.Time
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
	j.publisher.distrustFuture(time.Now().UTC())
	sound := true
	for n, known := range served.Known.Sources {
		if !known.RemovalsAllowed.After(j.publisher.permissionSpent) {
			served.Known.Sources[n].RemovalsAllowed = time.Time{}
		}
		i := slices.IndexFunc(sources, func(state status.Source) bool { return state.Name == known.Name })
		if i < 0 {
			sound = false
			continue
		}
		// A replica that has just become the leader may lag behind what the last leader published.
		mayLag := known.ListedAt.Before(j.publisher.since) && sources[i].Phase != status.Failed
		if (sources[i].Phase == status.Pending || mayLag) && !sources[i].Paused {
			return content{}, false
		}
		ready = ready || !sources[i].Doubts.Has(status.NeverSynced, "")
		sound = sound && sources[i].Phase == status.Succeeded
	}
	newest := slices.MaxFunc(slices.AppendSeq([]time.Time{j.publisher.since}, maps.Values(j.publisher.found)), time.Time.Compare)
	return content{served, sound, newest}, ready && !served.AwaitsAges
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
		_, _ = encoder.Encode(c.knownApartFromPolls()), encoder.Encode(c.sound)
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// knownApartFromPolls leaves out the times of the polls that came after the newest image, which all have the same effect.
func (c content) knownApartFromPolls() guard.Catalog {
	known := c.Known
	known.Sources = slices.Clone(known.Sources)
	for i := range known.Sources {
		for _, polled := range []*time.Time{&known.Sources[i].ListedAt, &known.Sources[i].RecheckedAt} {
			if polled.After(c.newestImage) {
				*polled = time.Time{}
			}
		}
	}
	return known
}
