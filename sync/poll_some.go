package sync

import (
	"context"

	"catalogsync/internal/lists"
)

// PollSome polls once each source that is wanted and not paused. It is for a store that is about to be thrown away, so it collects nothing.
func (e *Engine) PollSome(ctx context.Context, isWanted func(*State) bool) []Result {
	followers := lists.Filter(e.allFollowers(), func(f *follower) bool { return !f.Config.Paused && isWanted(f.state.Load()) })
	return lists.MapInParallel(-1, followers, func(f *follower) Result {
		defer f.source.Close()
		return f.poll(ctx, Request{})
	})
}
