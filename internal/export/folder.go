package export

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// The name marks a file as ours, so no ledger is needed, which opm would try to parse.
	fbcFile = "catalogsync.json"
	// archiveLedger lists the archives of the last export.
	archiveLedger = ".catalogsync-archives"
)

// Folder is where an export goes.
type Folder struct {
	Path string
	// Incomplete, if set, says why the stream may lack something. Nothing is then deleted.
	Incomplete error
}

func openFolder(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// replace never leaves half a file under the name.
func replace(root *os.Root, name string, data []byte) error {
	staged := name + ".partial"
	err := root.MkdirAll(path.Dir(name), 0o755)
	if err == nil {
		err = root.WriteFile(staged, data, 0o644)
	}
	if err == nil {
		return root.Rename(staged, name)
	}
	_ = root.Remove(staged)
	return err
}

// SaveFBC writes a file for each package in the stream. Only when the
// stream has ended well does it delete what an earlier export left.
func (f Folder) SaveFBC(stream io.Reader) (packages int, err error) {
	root, err := openFolder(f.Path)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	var written []string
	var content bytes.Buffer
	flush := func() error {
		if content.Len() == 0 {
			return nil
		}
		defer content.Reset()
		return replace(root, written[len(written)-1], content.Bytes())
	}
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			break
		}
		var meta struct{ Schema, Name string }
		if err == nil {
			err = json.Unmarshal(line, &meta)
		}
		if err != nil {
			return 0, fmt.Errorf("read the catalog: %w", err)
		}
		if meta.Schema == "olm.package" || written == nil {
			if len(validation.IsDNS1123Label(meta.Name)) > 0 {
				return 0, fmt.Errorf("%q is not a package's name", meta.Name)
			}
			if err := flush(); err != nil {
				return 0, err
			}
			written = append(written, path.Join(meta.Name, fbcFile))
		}
		content.Write(line)
	}
	if err := flush(); err != nil {
		return 0, err
	}
	earlier, err := fs.Glob(root.FS(), path.Join("*", fbcFile))
	return len(written), errors.Join(err, f.removeStale(root, earlier, written))
}

func (f Folder) removeStale(root *os.Root, earlier, written []string) error {
	for _, name := range earlier {
		if slices.Contains(written, name) {
			continue
		}
		if f.Incomplete != nil {
			return fmt.Errorf("%s is kept from an earlier export, and may be the last copy: %w", name, f.Incomplete)
		}
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if folder := path.Dir(name); folder != "." {
			_ = root.Remove(folder) // It stays if the user has put anything in it.
		}
	}
	return nil
}

// SaveArchives writes the files of a stream from Archives, and then deletes those of an earlier export that it lacks.
func (f Folder) SaveArchives(stream io.Reader) (archives int, err error) {
	root, err := openFolder(f.Path)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	ledger, err := root.ReadFile(archiveLedger)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	earlier := slices.DeleteFunc(strings.Fields(string(ledger)), func(name string) bool { return !archiveFileName.MatchString(name) })
	written, err := extract(root, stream)
	kept := slices.Concat(earlier, written)
	if err == nil {
		err = f.removeStale(root, earlier, written)
	}
	if slices.Sort(kept); err == nil {
		kept = written
	}
	return len(written), errors.Join(err, replace(root, archiveLedger, []byte(strings.Join(slices.Compact(kept), "\n")+"\n")))
}

func extract(root *os.Root, stream io.Reader) (written []string, err error) {
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A writer's error follows the end of the tar.
			_, err = io.Copy(io.Discard, stream)
			return written, err
		} else if err != nil {
			return written, err
		}
		if !archiveFileName.MatchString(header.Name) {
			return written, fmt.Errorf("%q is not an archive's name", header.Name)
		}
		data, err := io.ReadAll(entries)
		if err == nil {
			err = replace(root, header.Name, data)
		}
		if err != nil {
			return written, err
		}
		written = append(written, header.Name)
	}
}
