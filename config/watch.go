package config

import (
	"context"
	"crypto/sha256"
	"io"
	"os"
	"time"

	"catalogsync/internal/signature"
)

const watchPeriod = 500 * time.Millisecond

// Watcher notices changes to a config file and to the key files and trusted roots that it names. It compares content
// rather than following file events, so a ConfigMap's symlink swap is like any other edit.
type Watcher struct {
	path   string
	loaded [sha256.Size]byte
	// keyFiles are those that the config named when it was last valid, and parsed is the checksum of the last content parsed.
	keyFiles Paths
	parsed   [sha256.Size]byte
}

// NewWatcher notes the file's content. Call it before Load, so that no edit falls between them.
func NewWatcher(path string) *Watcher {
	w := &Watcher{path: path}
	w.loaded = w.checksum()
	return w
}

// Run calls reload with the result of Load after each change and each signal, until ctx ends.
func (w *Watcher) Run(ctx context.Context, signals <-chan os.Signal, reload func(*Config, error)) {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	seen := w.loaded
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			seen = w.checksum()
		case <-ticker.C:
			previous := seen
			seen = w.checksum()
			// Half a file can be valid, so wait until two reads agree.
			if seen == w.loaded || seen != previous {
				continue
			}
		}
		w.loaded = seen
		reload(Load(w.path))
	}
}

// Preview returns what a reload would be given if the file had that content. It reads no key file.
func (w *Watcher) Preview(content io.Reader) (*Config, error) {
	data, err := readBounded(w.path, content)
	if err != nil {
		return nil, err
	}
	return loadAt(w.path, data)
}

func (w *Watcher) checksum() [sha256.Size]byte {
	data, err := readFile(w.path)
	sum := checksumOf(data, err)
	if sum != w.parsed {
		w.parsed = sum
		// While the file is invalid the earlier config stays in use, and a key can still be withdrawn from its files.
		if cfg, err := loadAt(w.path, data); err == nil {
			w.keyFiles = nil
			for _, s := range cfg.Sources {
				w.keyFiles = append(w.keyFiles, s.Verify.files()...)
			}
		}
	}
	for _, file := range w.keyFiles {
		ofKeys := checksumOf(signature.ReadFile(file))
		sum = sha256.Sum256(append(sum[:], ofKeys[:]...))
	}
	return sum
}

func checksumOf(data []byte, err error) [sha256.Size]byte {
	if err != nil {
		data = []byte(err.Error())
	}
	return sha256.Sum256(data)
}
