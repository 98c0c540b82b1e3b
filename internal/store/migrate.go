package store

import (
	"errors"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

// Format 2 reads every file of format 1, so migrating moves and deletes nothing. It is one transaction on the index,
// which a kill leaves done or undone. The old artifacts then count as compiled by an older compiler: each is
// made again from its archive, into the packs, and its file is collected only after a commit that replaces it.

// upgradeFromFormat1 fills in what format 1 did not record.
func upgradeFromFormat1(source Source) Source {
	source.PackagesUnknown = true
	for key, record := range source.Records {
		// An item that had never arrived was told only by having neither a fingerprint nor content.
		record.ReadFailed = record.Fingerprint == "" && record.Served == nil && record.Findings == nil
		source.Records[key] = record
	}
	return source
}

// migrate writes the sources, which were upgraded as they were read, together with the new format.
func (s *Store) migrate(tx *bolt.Tx) error {
	err := tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(format)))
	for name, source := range s.sources {
		err = errors.Join(err, writeSource(tx, name, source, Update{Put: source.Records}))
	}
	return err
}
