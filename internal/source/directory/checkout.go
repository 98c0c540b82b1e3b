package directory

import (
	"io/fs"
	"os"
	"path/filepath"

	"catalogsync/internal/source"
)

// volumeData is the link that the kubelet swaps to update a ConfigMap volume. All the volume's other names lead through it.
const volumeData = "..data"

// checkout is the folder that a source's path led to when a poll began.
type checkout struct {
	path, resolved string
	// root keeps the poll on this folder when a link is swapped, and keeps other links from leading outside.
	root *os.Root
}

func openCheckout(path string) (checkout, error) {
	resolved, err := resolveTop(path)
	if err != nil {
		return checkout{}, err
	}
	root, err := os.OpenRoot(resolved)
	return checkout{path, resolved, root}, err
}

func resolveTop(path string) (string, error) {
	if target, err := os.Readlink(filepath.Join(path, volumeData)); err == nil && fs.ValidPath(target) {
		if info, err := os.Lstat(filepath.Join(path, target)); err == nil && info.IsDir() && filepath.Base(target) == target {
			path = filepath.Join(path, target)
		}
	}
	return filepath.EvalSymlinks(path)
}

// superseded fails if the path now leads elsewhere. git-sync and the kubelet then delete this checkout, so what it lacks means nothing.
func (c checkout) superseded() error {
	if resolved, err := resolveTop(c.path); err == nil {
		now, nowErr := os.Stat(resolved)
		opened, openedErr := c.root.Stat(".")
		if nowErr == nil && openedErr == nil && os.SameFile(now, opened) {
			return nil
		}
	}
	return source.ErrSuperseded
}

// explain puts a failure down to the swap of the checkout, if there was one.
func (c checkout) explain(failure error) error {
	if failure == nil {
		return nil
	}
	if err := c.superseded(); err != nil {
		return err
	}
	return failure
}

// withCheckout adds the checkout to an item's fingerprint, since the files of two checkouts can agree in size and time and still differ.
func (c checkout) withCheckout(item source.Item) source.Item {
	if c.resolved != c.path {
		item.Fingerprint += " " + c.resolved
	}
	return item
}
