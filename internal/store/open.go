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
	"weak"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"catalogsync/internal/store/pack"
)

const (
	indexFile   = "index.db"
	archivesDir = "archives"
	compiledDir = "compiled"
	journalDir  = "journal"
	cacheDir    = "shelf"
	stagingDir  = ".catalogsync-staging"

	// The group may write, because OpenShift gives each pod a new user in the same group.
	dirMode  = 0o770
	fileMode = 0o660

	// maxOpenFiles bounds the files that are kept open for reading, however large the store is.
	maxOpenFiles = 64
	// Without this, bbolt would wait for the lock for ever.
	lockTimeout = 300 * time.Millisecond
)

// ErrLocked means that another process has the store open.
var ErrLocked = errors.New("another catalogsync process is using the store")

func newStore(dir string) *Store {
	handles := pack.NewHandles(maxOpenFiles)
	return &Store{
		dir: dir, handles: handles,
		originals: pack.New(filepath.Join(dir, archivesDir), handles, pack.Small), compiled: pack.New(filepath.Join(dir, compiledDir), handles, pack.Fast),
		index: newIndex(), journals: map[string][]JournalEntry{}, dryArchives: map[string][]byte{},
		remembered: map[pack.ID]int{}, caches: map[string]cachedIDs{}, writers: map[*Writer]bool{}, readers: map[pack.ID]weak.Pointer[artifactReader]{},
	}
}

// OpenDry opens a store for reading. Writes succeed, and last only as long as the process.
func OpenDry(dir string) (*Store, error) {
	s := newStore(dir)
	s.dry = true
	err := s.load(true)
	if errors.Is(err, errIndexDamaged) {
		err = fmt.Errorf("%s: %w; `run` or `sync` sets it aside", dir, err)
	}
	return s, err
}

// Open opens or creates a store, and locks it. On a disk that cannot be written it still opens what is there.
func Open(dir string, log *slog.Logger) (*Store, error) {
	// Looking read-only first leaves a store of a newer format untouched.
	s := newStore(dir)
	err := s.load(true)
	initialized := s.version > 0
	if archives, _ := os.ReadDir(filepath.Join(dir, archivesDir)); err == nil && !initialized && len(archives) > 0 {
		err = fmt.Errorf("%w: it is missing or empty", errIndexDamaged)
	}
	if closeErr := s.Close(); errors.Is(err, errIndexDamaged) {
		initialized, err = false, setAside(dir, err, log)
	} else if err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, err
	}

	looked := s
	s = newStore(dir)
	if initialized {
		s.index = looked.index
	}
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
	return s, s.load(true)
}

func (s *Store) openWritable() error {
	if err := os.MkdirAll(s.dir, dirMode); err != nil {
		return err
	}
	err := s.load(false)
	if err == nil && s.version == 0 {
		err = s.db.Update(initialize)
	} else if err == nil && s.version < format {
		err = s.db.Update(s.migrate)
	}
	if err != nil {
		return err
	}
	// Only now that the lock is ours are these known to be a dead process's leftovers.
	err = os.RemoveAll(filepath.Join(s.dir, stagingDir))
	for _, folder := range []string{archivesDir, compiledDir, journalDir, cacheDir, stagingDir} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(s.dir, folder), dirMode))
	}
	return errors.Join(err, pack.SyncPath(s.dir))
}

// load reads the index and the journals. The version stays 0 if there is no index yet.
func (s *Store) load(readOnly bool) error {
	path := filepath.Join(s.dir, indexFile)
	if info, err := os.Stat(path); readOnly && (errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0)) {
		return nil
	}
	err := guarded(func() error {
		db, err := bolt.Open(path, fileMode, &bolt.Options{Timeout: lockTimeout, ReadOnly: readOnly, PreLoadFreelist: true})
		if _, fromSystem := errors.AsType[syscall.Errno](err); errors.Is(err, bolterrors.ErrTimeout) {
			return fmt.Errorf("%w in %s", ErrLocked, s.dir)
		} else if fromSystem {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", errIndexDamaged, err)
		}
		// By default the file doubles whenever it is full, so that one small commit may take megabytes of the volume.
		db.AllocSize = 64 << 10
		s.db = db
		return db.View(func(tx *bolt.Tx) (err error) {
			// If nothing was committed since the look before the lock, there is no need to decode every record again.
			// That also leaves the index's pages out of this process's memory.
			if s.version == 0 || s.transaction != tx.ID() {
				s.index = newIndex()
				s.transaction = tx.ID()
				s.version, err = s.read(tx)
			}
			return err
		})
	})
	if err != nil {
		_ = s.Close()
		return err
	}
	s.readJournals()
	s.readCaches()
	return nil
}
