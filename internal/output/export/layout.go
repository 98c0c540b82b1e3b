package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/fbc"
	"catalogsync/internal/guard"
	"catalogsync/internal/output"
)

const (
	// The name marks a file as ours, so no ledger is needed, which opm would try to parse.
	fbcFile = "catalogsync.json"
	// archiveLedger has a line for each exported archive: its name, and then its items as JSON.
	archiveLedger = ".catalogsync-archives"
)

// layout is how one form of export knows its own files in a folder.
type layout interface {
	owns(name string) bool
	read(root *os.Root) (guard.Files, error)
	// Between them, finish and remember store what read is to return: in each file, or for the whole folder.
	finish(data []byte, items []guard.Item) ([]byte, error)
	remember(root *os.Root, files guard.Files) error
}

type fbcLayout struct{}

func (fbcLayout) owns(name string) bool {
	pkg, file, _ := strings.Cut(name, "/")
	return file == fbcFile && (pkg == fbc.Extras || len(validation.IsDNS1123Label(pkg)) == 0)
}

func (fbcLayout) read(root *os.Root) (guard.Files, error) {
	files := guard.Files{}
	for _, name := range glob(root, path.Join("*", fbcFile)) {
		opened, err := root.Open(name)
		if err != nil {
			return nil, err
		}
		files[name], err = output.ReadOrigins(path.Dir(name), opened)
		opened.Close()
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (fbcLayout) finish(data []byte, items []guard.Item) ([]byte, error) {
	return output.WithOrigins(data, items)
}

func (fbcLayout) remember(*os.Root, guard.Files) error { return nil }

type archiveLayout struct{}

func (archiveLayout) owns(name string) bool { return archiveFileName.MatchString(name) }

func (l archiveLayout) read(root *os.Root) (guard.Files, error) {
	ledger, err := root.ReadFile(archiveLedger)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := guard.Files{}
	for line := range strings.Lines(string(ledger)) {
		name, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !l.owns(name) {
			continue
		}
		var items []guard.Item
		if json.Unmarshal([]byte(encoded), &items) != nil || len(items) == 0 {
			items = []guard.Item{itemFromName(name)}
		}
		files[name] = items
	}
	return files, nil
}

// alteredName matches a repository or a release that had to be changed to make a file's name.
var alteredName = regexp.MustCompile(`(-[0-9a-f]{8}|\+[0-9a-f]{12})$`)

// itemFromName is for a line of the ledger that has only a name.
func itemFromName(name string) guard.Item {
	repository, release, _ := strings.Cut(strings.TrimSuffix(name, ".tar.gz"), "@")
	if alteredName.MatchString(repository) || alteredName.MatchString(release) {
		// With no repository, the guard takes the rest for a guess.
		return guard.Item{Package: repository, Version: release}
	}
	return guard.Item{Release: guard.Release{Repository: repository, Name: release}}
}

func (archiveLayout) finish(data []byte, _ []guard.Item) ([]byte, error) { return data, nil }

func (archiveLayout) remember(root *os.Root, files guard.Files) error {
	var ledger bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		items, err := json.Marshal(files[name])
		if err != nil {
			return err
		}
		fmt.Fprintf(&ledger, "%s %s\n", name, items)
	}
	return replace(root, archiveLedger, ledger.Bytes())
}
