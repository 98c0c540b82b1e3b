package publish

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"catalogsync/catalog"
	"catalogsync/internal/loop"
	"catalogsync/internal/output"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

const (
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
	// longestLook bounds how long a replica goes on serving inline what the leader has pushed.
	longestLook = 30 * time.Second
	// A registry can lose images to a clean-up rule or a restore, so all of them are checked this often.
	verifyEvery = 24 * time.Hour
)

// job decides when one catalog is published, and remembers how that went.
type job struct {
	*publisher
	env   output.Env
	log   *slog.Logger
	wake  chan struct{}
	stop  func()
	state atomic.Pointer[jobState]
	// recheckDue is set from an admin's trigger until the next wake.
	recheckDue atomic.Bool
}

type jobState struct {
	status.Publish
	kept, oldTags []string
}

func newJob(to target, env output.Env) *job {
	j := &job{publisher: newPublisher(to, env), env: env, log: env.Log.With("catalog", to.catalog), wake: make(chan struct{}, 1)}
	j.state.Store(&jobState{Publish: status.Publish{Repository: to.Repository}})
	return j
}

// content returns what the catalog serves, or nil if it is too early to publish that.
func (j *job) content() *output.Content {
	// The polls are read first, so that the content is at least as new as what they say.
	polls := j.env.Polls()
	content := j.env.Content(j.target.catalog)
	// During a reload, the content may already be that of a config which publishes elsewhere.
	if content == nil || content.Config.Publish != j.target.Publish {
		return nil
	}
	if j.target.looksOnly() {
		return content
	}
	j.distrustFuture(time.Now().UTC())
	if !content.Evidence.AddPolls(polls, j.since) {
		return nil
	}
	return content
}

// key changes whenever a push could have another outcome. The evidence matters only while the guard keeps something.
func (j *job) key(content *output.Content, guarded bool) [sha256.Size]byte {
	inputs := []any{content.Curated().Digest(), content.Origins, content.Evidence.Blocks, j.memoryOf(content).Digest()}
	for _, member := range content.Curated().Packages() {
		inputs = append(inputs, content.ImageStages(member.Name, nil))
	}
	if guarded {
		content.Evidence.DropPermissions(j.permissionSpent)
		inputs = append(inputs, content.Evidence.Sum(j.latestWrite()))
	}
	encoded, _ := json.Marshal(inputs) // These types cannot make encoding fail.
	return sha256.Sum256(encoded)
}

func (j *job) record(result outcome) {
	state := *j.state.Load()
	if result.image != "" {
		state.Image, state.kept, state.oldTags = result.image, result.kept, result.oldTags
	}
	state.Error = ""
	if err := errors.Join(result.failure, result.guarded); err != nil {
		state.Error = redact.Error(errors.New(strings.ReplaceAll(err.Error(), "\n", ". "))).Error()
	} else if result.image != "" {
		state.LastSuccess = time.Now().UTC().Truncate(time.Second)
	}
	j.state.Store(&state)
}

func (j *job) run(ctx context.Context) {
	verify := time.NewTicker(verifyEvery)
	defer verify.Stop()
	// tried is the key of the last content that was pushed, or that waits for its retry.
	var tried, none [sha256.Size]byte
	guarded := false
	backoff := loop.Backoff{First: firstRetry, Longest: longestRetry}
	if j.target.looksOnly() {
		backoff.Longest = longestLook
	}
	var retry <-chan time.Time
	for {
		if content := j.content(); content != nil && j.key(content, guarded) != tried {
			if tried != none && j.target.looksOnly() {
				backoff.Reset() // The leader is about to push this change.
			}
			result := j.publish(ctx, content)
			if ctx.Err() != nil {
				return
			}
			guarded = result.guarded != nil
			tried, retry = j.key(content, guarded), j.report(result, &backoff)
		}
		select {
		case <-ctx.Done():
			return
		case <-j.wake:
			if j.recheckDue.Swap(false) {
				tried = none
				j.recheck()
			}
		case <-retry:
			tried = none
		case <-verify.C:
			tried = none
			j.forget()
		}
	}
}

// report returns when to retry, or nil if there is no need.
func (j *job) report(result outcome, backoff *loop.Backoff) <-chan time.Time {
	j.record(result)
	if result.image != "" {
		j.log.Info("published", "image", result.image, "encoded", result.encoded)
	}
	if result.guarded != nil {
		j.log.Error("not all that is served was published", "error", redact.Error(result.guarded))
	}
	if result.failure == nil && result.awaited {
		return time.After(backoff.Next())
	} else if result.failure == nil {
		backoff.Reset()
		return nil
	}
	if errors.Is(result.failure, catalog.ErrDamaged) {
		j.env.Damaged()
	}
	wait := backoff.Next()
	j.log.Error("cannot publish; serving goes on", "error", redact.Error(result.failure), "retryIn", wait)
	return time.After(wait)
}
