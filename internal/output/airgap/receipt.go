package airgap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"catalogsync/internal/imageref"
	"catalogsync/internal/lists"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
)

// Receipt says what the loads of one catalog have put under a prefix.
type Receipt struct {
	Format  int    `json:"catalogsyncReceipt"`
	Catalog string `json:"catalog"`
	To      string `json:"to"`
	// Digest is that of the catalog's image, and SavedAt is when its folder was written. Both are zero until a load has ended.
	Digest  string    `json:"digest,omitempty"`
	SavedAt time.Time `json:"savedAt,omitzero"`
	// Images are those that the catalog needs, and Unneeded those that it once did.
	Images   []Held `json:"images"`
	Unneeded []Held `json:"unneeded,omitempty"`
}

// Held is an image in the registry.
type Held struct {
	Source mirror.Reference `json:"image"`
	// Path is its repository, under the prefix.
	Path string        `json:"path"`
	Copy transfer.Copy `json:"copy"`
	// NeededBy names every bundle that has needed it. A cluster may run one long after the catalog has dropped it.
	NeededBy []string `json:"neededBy,omitempty"`
	// UnneededSince is zero while the catalog needs it.
	UnneededSince time.Time `json:"unneededSince,omitzero"`
}

// heldKey tells one image in the registry from another.
type heldKey struct{ path, digest, tag string }

func (h Held) key() heldKey { return heldKey{h.Path, h.Copy.Digest, h.Copy.Tag} }

func (r *Receipt) all() []Held { return slices.Concat(r.Images, r.Unneeded) }

// withImages returns the receipt of a catalog that needs these images from now on.
func (r Receipt) withImages(images []Held, now time.Time) *Receipt {
	isListed := map[heldKey]bool{}
	for _, image := range images {
		isListed[image.key()] = true
	}
	earlier := r.all()
	r.Images, r.Unneeded = slices.Clone(images), nil
	for _, image := range earlier {
		if !isListed[image.key()] {
			isListed[image.key()] = true
			image.UnneededSince = cmp.Or(image.UnneededSince, now)
			r.Unneeded = append(r.Unneeded, image)
		}
	}
	entries := lists.Group(slices.Concat(images, earlier), Held.key)
	for _, list := range [][]Held{r.Images, r.Unneeded} {
		for i, image := range list {
			list[i].NeededBy = lists.Union(lists.FlatMap(entries[image.key()], func(entry Held) []string { return entry.NeededBy }))
		}
	}
	return &r
}

// ReadReceipt reads a receipt's file.
func ReadReceipt(name string) (*Receipt, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// It may have come back across the gap through an editor or a shell that changed its encoding.
	receipt, err := decodeReceipt(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return receipt, nil
}

func decodeReceipt(from io.Reader) (*Receipt, error) {
	data, err := io.ReadAll(io.LimitReader(from, int64(maxDescription)+1))
	if err != nil {
		return nil, err
	} else if len(data) > int(maxDescription) {
		return nil, fmt.Errorf("it is larger than %s, which no receipt is", maxDescription)
	}
	var r Receipt
	err = json.Unmarshal(bytes.TrimSpace(data), &r)
	isMalformed := func(h Held) bool {
		return h.Source.IsZero() || !h.Copy.IsWellFormed() || !imageref.IsPrefix(builtHost+"/"+h.Path) || h.Path == ""
	}
	switch {
	case r.Format > format:
		return nil, errors.New("a later release of catalogsync wrote this receipt")
	case err != nil:
		return nil, fmt.Errorf("it is not a receipt that `load` wrote: %w", redact.Error(err))
	case r.Format != format || !isCatalogName(r.Catalog) || !imageref.IsPrefix(r.To) || slices.ContainsFunc(r.all(), isMalformed):
		return nil, errors.New("it is not a receipt that `load` wrote")
	}
	return &r, nil
}

func (r *Receipt) encode() []byte {
	data, _ := json.MarshalIndent(r, "", " ") // Its types cannot make encoding fail.
	return append(data, '\n')
}

// WriteFile replaces a file in one step. It writes through anything that is no plain file, such as /dev/stdout.
func (r *Receipt) WriteFile(name string) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(name, r.encode(), 0o644)
	}
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(r.encode())
	if err := errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
