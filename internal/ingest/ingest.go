// Package ingest is the one way into the store: it chooses the release of an item to serve, and downloads and compiles
// what that takes. A poll offers it the releases that the source lists. A restart, a reload or a repair offers it the
// releases that the item's record remembers, and gives it no source to download from. The choice is made in the same way.
package ingest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"

	"catalogsync/config"
	"catalogsync/internal/compile"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
	"catalogsync/internal/store"
)

// Settings are what one source's releases are ingested under.
type Settings struct {
	Config config.Source
	Limits config.Limits
	// Keys is nil if no signature is checked.
	Keys *signature.Keys
	// Origin is where the source points.
	Origin string
	Store  *store.Store
	Slots  *Slots
	Log    *slog.Logger
}

// Ingester ingests for one source, under settings that never change.
type Ingester struct {
	Settings
	// settingsKey is part of each fingerprint, so that a change of settings looks like a change in the listing.
	settingsKey string
}

// New returns an ingester.
func New(settings Settings) *Ingester {
	in := &Ingester{Settings: settings}
	in.settingsKey = fmt.Sprint(settings.Origin, " ", settings.Config.Strict, " ", in.optionsKey(store.Release{})) + string(settings.Keys.ID())
	return in
}

// Fingerprint sums up all that decides what is served of a listed item. A record that has it needs no work.
func (in *Ingester) Fingerprint(item source.Item) string {
	// Every poll sums every item, and a buffer of this size stays on the stack.
	text := make([]byte, 0, 512)
	for _, part := range []string{in.settingsKey, in.Config.Pin(item.Repository), item.Fingerprint} {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(append(text, strings.Join(item.Releases, "\x00")...))
	return hex.EncodeToString(sum[:12])
}

func (in *Ingester) compileOptions(image string) compile.Options {
	return compile.Options{ConvertCRDs: in.Config.ConvertCRDs, Image: image, Limits: in.Limits}
}

// optionsKey covers the settings that can change what becomes of a release, and no others.
// `strict` is not among them, since it judges an artifact and does not change it.
func (in *Ingester) optionsKey(release store.Release) string {
	key := in.compileOptions(release.Image).Key()
	if release.Original == (store.Original{}) {
		// Its download was refused, which another bound on downloads may undo.
		return fmt.Sprintf("%s %d", key, in.Limits.BlobSize)
	}
	return key
}

// pinnedRelease returns the one release that an item may serve, or "". A pin on single bundles, or in a file-based
// catalog, is a ceiling on their versions instead, which applies when they are assembled.
func (in *Ingester) pinnedRelease(repository string, singleBundle bool) string {
	if singleBundle || in.Config.Type == config.TypeFBC {
		return ""
	}
	return in.Config.Pin(repository)
}
