package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	indexFile = "index.db"
	// bbolt would wait for the lock for ever.
	lockTimeout = 300 * time.Millisecond
)

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("another catalogsync process is using the store")

func newStore(dir string) *Store {
	return &Store{dir: dir, sources: map[string]Source{}, notes: map[string][]byte{}, held: map[string]int{}}
}

// OpenDry opens a store for reading. Writes succeed, and last only as long as the process.
func OpenDry(dir string) (*Store, error) {
	s := newStore(dir)
	s.scratch = map[string][]byte{}
	_, err := s.load(true)
	if errors.Is(err, errDamaged) {
		err = fmt.Errorf("%s: %w; `run` or `sync` sets it aside", dir, err)
	}
	return s, err
}

// Open opens or creates a store, and locks it. On a disk that cannot be written it still opens what is there.
func Open(dir string, log *slog.Logger) (*Store, error) {
	// Looking read-only first leaves a store of a newer format untouched.
	s := newStore(dir)
	initialized, err := s.load(true)
	if archives, _ := os.ReadDir(filepath.Join(dir, archivesDir)); err == nil && !initialized && len(archives) > 0 {
		err = fmt.Errorf("%w: it is missing or empty", errDamaged)
	}
	if closeErr := s.Close(); errors.Is(err, errDamaged) {
		initialized, err = false, setAside(dir, err, log)
	} else if err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, err
	}

	s = newStore(dir)
	if err = s.openWritable(); err == nil {
		return s, nil
	}
	_ = s.Close()
	if errors.Is(err, ErrLocked) {
		return nil, err
	} else if !initialized {
		return nil, s.writeError(err)
	}
	log.Error("serving what is stored, but nothing new can be kept until a restart", "error", s.writeError(err))
	s = newStore(dir)
	s.unwritable = err
	_, err = s.load(true)
	return s, err
}

func (s *Store) openWritable() error {
	if err := os.MkdirAll(s.dir, dirMode); err != nil {
		return err
	}
	initialized, err := s.load(false)
	if err == nil && !initialized {
		err = s.db.Update(initialize)
	}
	if err != nil {
		return err
	}
	// Only now that the lock is ours are these known to be a dead process's leftovers.
	err = os.RemoveAll(filepath.Join(s.dir, stagingDir))
	for _, folder := range []string{archivesDir, compiledDir, stagingDir} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(s.dir, folder), dirMode))
	}
	return errors.Join(err, syncDir(s.dir))
}

func (s *Store) load(readOnly bool) (initialized bool, err error) {
	path := filepath.Join(s.dir, indexFile)
	if info, err := os.Stat(path); readOnly && (errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0)) {
		return false, nil
	}
	err = guarded(func() error {
		db, err := bolt.Open(path, fileMode, &bolt.Options{Timeout: lockTimeout, ReadOnly: readOnly, PreLoadFreelist: true})
		if _, fromSystem := errors.AsType[syscall.Errno](err); errors.Is(err, bolterrors.ErrTimeout) {
			return fmt.Errorf("%w in %s", ErrLocked, s.dir)
		} else if fromSystem {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		s.db = db
		return db.View(func(tx *bolt.Tx) (err error) {
			initialized, err = s.read(tx)
			return err
		})
	})
	if err != nil {
		_ = s.Close()
	}
	return initialized, err
}

// setAside moves the archives along with the index. Left in place they would be collected, and they may be the last copies.
func setAside(dir string, cause error, log *slog.Logger) error {
	aside, err := os.MkdirTemp(dir, "damaged-"+time.Now().UTC().Format("20060102T150405-"))
	if err != nil {
		return fmt.Errorf("%s: %w, and cannot be set aside: %w", dir, cause, err)
	}
	for _, name := range []string{archivesDir, indexFile} {
		if err := os.Rename(filepath.Join(dir, name), filepath.Join(aside, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w, and cannot be set aside: %w", dir, cause, err)
		}
	}
	log.Error("the store's index is damaged; it was set aside with its archives, and the sources will be synced afresh",
		"error", cause, "folder", aside)
	return nil
}
