package image

import (
	"archive/tar"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/limit"
)

// These are Linux's bounds on the links in one path, and on the length of a link's target.
const (
	maxLinkHops   = 40
	maxLinkLength = 4096
)

// node is an entry of a layer.
type node struct {
	// kind is the entry's tar type. A hard link has that of its target.
	kind  byte
	place Place
	// target is where a symbolic link leads.
	target string
	isLink bool
}

// tree has the entries of an image or a layer by name. Links are followed in it alone, and never on the disk.
type tree map[string]node

// nodeOf describes the next entry of the layer whose earlier entries the tree has.
func (t tree) nodeOf(entry Entry, at Place) node {
	if entry.Kind != tar.TypeLink {
		return node{kind: entry.Kind, place: at, target: entry.Link, isLink: entry.Kind == tar.TypeSymlink}
	}
	// A hard link keeps its content even if a higher layer deletes or replaces the first name.
	linked, found := t[CleanName(entry.Link)]
	if !found {
		linked = node{kind: tar.TypeSymlink, target: "/" + entry.Link}
	}
	linked.isLink = true
	return linked
}

// File is a name under which the image shows a file.
type File struct {
	Name string
	Place
	// Err is set for a link that leads to no file.
	Err error
}

// Links returns the names of the image's hard and symbolic links, in order.
func (o *Overlay) Links() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.tree)), func(name string) bool { return !o.tree[name].isLink })
}

// Folder follows the links in a folder's path. It returns the path that results, as a prefix of names,
// and the names of all but the folders under that. It is not ok if the image has no such folder.
func (o *Overlay) Folder(name string) (prefix string, names []string, ok bool) {
	resolved, ends := o.tree.resolve(name)
	if resolved != "" {
		prefix = resolved + "/"
	}
	names = o.tree.under(slices.Sorted(maps.Keys(o.tree)), prefix)
	return prefix, names, ends && (len(names) > 0 || o.tree[resolved].kind == tar.TypeDir)
}

// under picks from sorted names. A layer need not have entries for its folders, so a folder is known by what is under it.
func (t tree) under(sorted []string, prefix string) []string {
	var names []string
	for next, _ := slices.BinarySearch(sorted, prefix); next < len(sorted) && strings.HasPrefix(sorted[next], prefix); next++ {
		if t[sorted[next]].kind != tar.TypeDir {
			names = append(names, sorted[next])
		}
	}
	return names
}

// Follow returns the files that some names lead to. A link to a folder gives all that is under it.
// It passes over the names that are to be skipped, and fails past the limit with that key.
func (o *Overlay) Follow(names []string, skip func(name string) bool, key string, most int) ([]File, error) {
	sorted, pending := slices.Sorted(maps.Keys(o.tree)), slices.Clone(names)
	var files []File
	for i := 0; i < len(pending); i++ {
		name := pending[i]
		if skip(name) {
			continue
		}
		resolved, ends := o.tree.resolve(name)
		if !ends || resolved == "" {
			files = append(files, File{Name: name, Err: fmt.Errorf("the link %q leads round in a circle, or too far", name)})
			continue
		}
		target, inside := o.tree[resolved], o.tree.under(sorted, resolved+"/")
		if target.kind == tar.TypeReg {
			files = append(files, File{Name: name, Place: target.place})
			continue
		} else if len(inside) == 0 && target.kind != tar.TypeDir {
			files = append(files, File{Name: name, Err: fmt.Errorf("the link %q leads to %q, which is no file of the image", name, "/"+resolved)})
		}
		for _, inner := range inside {
			pending = append(pending, name+inner[len(resolved):])
		}
		if len(pending) > most {
			return files, fmt.Errorf("the number of linked files %w", limit.Exceeded(key, most))
		}
	}
	return files, nil
}

// resolve follows the symbolic links in a path, as a container would whose root is the image.
func (t tree) resolve(name string) (resolved string, ends bool) {
	for parts, hops := strings.Split(name, "/"), 0; len(parts) > 0; {
		next := CleanName(resolved + "/" + parts[0])
		parts = parts[1:]
		link := t[next]
		if link.kind != tar.TypeSymlink {
			resolved = next
			continue
		}
		hops++
		if hops > maxLinkHops || len(link.target) > maxLinkLength {
			return "", false
		}
		if path.IsAbs(link.target) {
			resolved = ""
		}
		parts = append(strings.Split(link.target, "/"), parts...)
	}
	return resolved, true
}
