package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"catalogsync/internal/age"
	"catalogsync/internal/intern"
)

// format rises only with a migration, since every store ever released must open.
const format = 2

var (
	metaBucket    = []byte("meta")
	formatKey     = []byte("format")
	notesBucket   = []byte("notes")
	sourcesBucket = []byte("sources")

	errIndexDamaged = errors.New("the index is damaged")
)

// The keys in a source's bucket.
const (
	progressKey  = "progress"
	historyKey   = "history"
	listingsKey  = "listings"
	recordPrefix = "record/"
	// Each package's ages have a key of their own, so that a change writes only that package's.
	agesPrefix = "ages/"
	// migratingKey has no value. It is there while Source.Migrating is set.
	migratingKey = "packagesUnknown"
)

// index is what the index file holds.
type index struct {
	sources map[string]Source
	notes   map[string][]byte
	// history waits for TakeHistory.
	history HistoryEntries
	// version is the format that the file had when it was read, and transaction the last that it had then.
	version, transaction int
}

func newIndex() index { return index{sources: map[string]Source{}, notes: map[string][]byte{}} }

// guarded turns into errors the panics and memory faults with which bbolt meets damaged pages.
func guarded(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errIndexDamaged, cause)
		}
	}()
	return run()
}

// put adds a checksum, because bbolt has none for data pages.
func put(bucket *bolt.Bucket, key string, value []byte) error {
	return bucket.Put([]byte(key), append(binary.BigEndian.AppendUint32(nil, checksum([]byte(key), value)), value...))
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)
}

func putJSON[T any](bucket *bolt.Bucket, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return put(bucket, key, data)
}

func each(bucket *bolt.Bucket, visit func(key string, value []byte) error) error {
	return bucket.ForEach(func(key, stored []byte) error {
		if len(stored) < 4 || binary.BigEndian.Uint32(stored) != checksum(key, stored[4:]) {
			return errors.New("an entry fails its checksum")
		}
		return visit(string(key), stored[4:])
	})
}

func initialize(tx *bolt.Tx) error {
	for _, name := range [][]byte{metaBucket, notesBucket, sourcesBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(format)))
}

// read loads the whole index, which also proves that every page of it is sound.
// It returns the format, which is 0 for an index that has never been written.
func (s *Store) read(tx *bolt.Tx) (version int, err error) {
	if first, _ := tx.Cursor().First(); first == nil {
		return 0, nil
	}
	version, err = strconv.Atoi(string(tx.Bucket(metaBucket).Get(formatKey)))
	if err == nil && version > format {
		return version, fmt.Errorf("the store in %s has format %d, and this catalogsync reads up to %d; run a newer one, or use another dataDir",
			s.dir, version, format)
	}
	sources := tx.Bucket(sourcesBucket)
	err = errors.Join(err, s.readHistory(tx),
		each(tx.Bucket(notesBucket), func(key string, value []byte) error {
			s.notes[key] = append([]byte(nil), value...)
			return nil
		}),
		sources.ForEachBucket(func(name []byte) error {
			source, err := readSource(sources.Bucket(name))
			if version == 1 {
				source = upgradeFromFormat1(source)
			}
			s.sources[string(name)] = source
			return err
		}))
	if err != nil {
		return version, fmt.Errorf("%w: %w", errIndexDamaged, err)
	}
	return version, nil
}

func readSource(bucket *bolt.Bucket) (Source, error) {
	source := Source{Records: map[string]Record{}, Ages: map[string]age.Sightings{}}
	err := each(bucket, func(key string, value []byte) error {
		switch key {
		case progressKey:
			return json.Unmarshal(value, &source.Progress)
		case historyKey:
			return json.Unmarshal(value, &source.History)
		case listingsKey:
			return json.Unmarshal(value, &source.Listings)
		case migratingKey:
			source.Migrating = true
			return nil
		}
		if pkg, isAges := strings.CutPrefix(key, agesPrefix); isAges {
			var sightings age.Sightings
			err := json.Unmarshal(value, &sightings)
			source.Ages[pkg] = sightings
			return err
		}
		name, isRecord := strings.CutPrefix(key, recordPrefix)
		if !isRecord {
			// A store may have a summary of each package here. The history has the same, and more.
			return nil
		}
		var record Record
		err := json.Unmarshal(value, &record)
		intern.Strings(&name)
		source.Records[name] = record.Interned()
		return err
	})
	return source, err
}

// writeSource writes the parts of next that the update touched.
func writeSource(tx *bolt.Tx, name string, before, next Source, update Update) error {
	bucket, err := tx.Bucket(sourcesBucket).CreateBucketIfNotExists([]byte(name))
	if err != nil {
		return err
	}
	for _, key := range update.Delete {
		err = errors.Join(err, bucket.Delete([]byte(recordPrefix+key)))
	}
	for key, record := range update.Put {
		err = errors.Join(err, putJSON(bucket, recordPrefix+key, record))
	}
	if update.Progress != nil {
		err = errors.Join(err, putJSON(bucket, progressKey, next.Progress))
	}
	if !next.Listings.Equal(before.Listings) {
		err = errors.Join(err, putJSON(bucket, listingsKey, next.Listings))
	}
	for pkg, sightings := range update.Ages {
		if len(sightings) == 0 {
			err = errors.Join(err, bucket.Delete([]byte(agesPrefix+pkg)))
		} else {
			err = errors.Join(err, putJSON(bucket, agesPrefix+pkg, sightings))
		}
	}
	if !reflect.DeepEqual(before.History, next.History) {
		err = errors.Join(err, putJSON(bucket, historyKey, next.History))
	}
	if next.Migrating {
		return errors.Join(err, put(bucket, migratingKey, nil))
	}
	return errors.Join(err, bucket.Delete([]byte(migratingKey)))
}
