package store

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
	bolt "go.etcd.io/bbolt"
)

// Format 2 reads every file of format 1, so migrating moves and deletes nothing. It is one transaction on the index,
// which a kill leaves done or undone. The old artifacts then count as compiled by an older compiler: each is
// made again from its archive, into the packs, and its file is collected only after a commit that replaces it.

// upgradeFromFormat1 fills in what format 1 did not record.
func upgradeFromFormat1(source Source) Source {
	source.Migrating = true
	for key, record := range source.Records {
		// An item that had never arrived was told only by having neither a fingerprint nor content.
		record.ReadFailed = record.Fingerprint == "" && record.Served == nil && record.Findings == nil
		source.Records[key] = withPackageFolder(key, record)
	}
	return source
}

// withPackageFolder gives a folder at PACKAGE/VERSION/bundle the names that a poll would. Format 1 took
// the version for its repository, which would now keep the bundle out of its package until the folder can be read.
func withPackageFolder(key string, record Record) Record {
	versionFolder := path.Dir(key)
	_, err := semver.ParseTolerant(record.Repository)
	if err != nil || !record.SingleBundle || !strings.HasSuffix(key, "/"+record.Repository+"/bundle") {
		return record
	}
	record.Repository = path.Base(path.Dir(versionFolder))
	if record.Served != nil {
		record.Served.Name = path.Base(versionFolder)
	}
	return record
}

// migrate writes the sources, which were upgraded as they were read, together with the new format.
func (s *Store) migrate(tx *bolt.Tx) error {
	err := tx.Bucket(metaBucket).Put(formatKey, []byte(strconv.Itoa(format)))
	for name, source := range s.sources {
		err = errors.Join(err, writeSource(tx, name, source, source, Update{Put: source.Records}))
	}
	return err
}
