package sync

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"catalogsync/config"
	"catalogsync/internal/curate"
	"catalogsync/internal/guard"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// permission is what --allow-removals lets one poll remove.
type permission struct {
	given bool
	// held has the removals that the admin could see. If there were none, the admin means those that this poll finds.
	held heldRemovals
	// blocked has the items of which the image that the source follows has blocked every bundle. They need no admin.
	blocked map[string]bool
}

func (p permission) covers(key string) bool {
	return p.blocked[key] || (p.given && (len(p.held) == 0 || p.held[key] != ""))
}

// blockedItems returns the served items that a listing lacks, and that its blocks account for.
func blockedItems(name string, listing source.Listing, served *Content) map[string]bool {
	if len(listing.Blocks) == 0 {
		return nil
	}
	blocked := map[string]bool{}
	for _, member := range served.Snapshot.Packages() {
		if blocks := curate.BlocksOn(listing.Blocks, name, member.Name); len(blocks) > 0 && curate.WithoutBlocked(member.Package, blocks) == nil {
			blocked[member.Repository] = true
		}
	}
	for _, item := range listing.Items {
		delete(blocked, item.Key)
	}
	return blocked
}

// recordPermission notes in the progress that the admin allowed removals, so that outputs can release what they hold.
func (r Request) recordPermission(progress *store.Progress) {
	if r.AllowRemovals {
		progress.RemovalsAllowed, progress.AllowedUnder = time.Now().UTC(), r.allowedUnder
	}
}

// permitWhilePaused stands in for the poll of a paused source. Its outputs may hold what its store has never seen, and only the admin can let that go.
func (f *follower) permitWhilePaused(request Request) Result {
	result := Result{Source: f.Config.Name}
	if !request.AllowRemovals {
		return result
	}
	result.Err = f.amendProgress(request.recordPermission)
	f.refresh()
	f.engine.options.Observer.Committed(f.Config.Name)
	f.engine.options.Observer.Settled()
	return result
}

// selectionOf sums up the settings that can make an output hold a removal. A permission to remove
// counts only under the settings that it was given under, so that it does not cover a later typo.
func selectionOf(followers []*follower, derived []config.Catalog) string {
	sum := sha256.New()
	// Neither these types nor a hash can make encoding fail.
	encoder := json.NewEncoder(sum)
	for _, f := range followers {
		_ = encoder.Encode([]string{f.Config.Name, string(f.Keys.ID())})
		_ = encoder.Encode(guard.SelectionOf(f.Config))
	}
	for _, c := range derived {
		_ = encoder.Encode(config.Catalog{
			Name: c.Name, Sources: c.Sources, Packages: c.Packages, Rules: c.Rules, Dependencies: c.Dependencies,
			KubernetesVersion: c.KubernetesVersion, OpenShiftVersion: c.OpenShiftVersion,
		})
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
