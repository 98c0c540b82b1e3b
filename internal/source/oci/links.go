package oci

import (
	"archive/tar"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/archive"
	"catalogsync/internal/compile/bundleformat"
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
	kind byte
	// layer and position say where a file's content is.
	layer, position int
	// target is where a symbolic link leads.
	target string
	isLink bool
}

// tree has the entries of an image or a layer by name. Links are followed in it alone, and never on the disk.
type tree map[string]node

// nodeOf describes the next entry of the layer whose earlier entries the tree has.
func (t tree) nodeOf(header *tar.Header, layer, position int) node {
	if header.Typeflag != tar.TypeLink {
		return node{kind: header.Typeflag, layer: layer, position: position, target: header.Linkname, isLink: header.Typeflag == tar.TypeSymlink}
	}
	// A hard link keeps its content even if a higher layer deletes or replaces the first name.
	linked, found := t[cleanName(header.Linkname)]
	if !found {
		linked = node{kind: tar.TypeSymlink, target: "/" + header.Linkname}
	}
	linked.isLink = true
	return linked
}

// linkTargets returns the names that the bundle's links give to files, by the layer and position of each file.
func (t tree) linkTargets(maxFiles int) (map[int]map[int][]string, error) {
	names := slices.Sorted(maps.Keys(t))
	pending := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !t[name].isLink || !bundleformat.Holds(name+"/") })
	targets := map[int]map[int][]string{}
	for i := 0; i < len(pending); i++ {
		name := pending[i]
		if archive.Hidden(name) {
			continue
		}
		resolved, ends := t.resolve(name)
		if !ends || resolved == "" {
			return nil, fmt.Errorf("the link %q leads round in a circle, or too far", name)
		}
		if file := t[resolved]; file.kind == tar.TypeReg {
			if targets[file.layer] == nil {
				targets[file.layer] = map[int][]string{}
			}
			targets[file.layer][file.position] = append(targets[file.layer][file.position], name)
			continue
		}
		// A layer need not have entries for its folders, so a folder is known by what is under it.
		before := len(pending)
		for next, _ := slices.BinarySearch(names, resolved+"/"); next < len(names) && strings.HasPrefix(names[next], resolved+"/"); next++ {
			if t[names[next]].kind != tar.TypeDir {
				pending = append(pending, name+names[next][len(resolved):])
			}
		}
		if len(pending) == before && t[resolved].kind != tar.TypeDir {
			return nil, fmt.Errorf("the link %q leads to %q, which is no file of the image", name, "/"+resolved)
		}
		if len(pending) > maxFiles {
			return nil, fmt.Errorf("the number of linked files %w", limit.Exceeded("files", maxFiles))
		}
	}
	return targets, nil
}

// resolve follows the symbolic links in a path, as a container would whose root is the image.
func (t tree) resolve(name string) (resolved string, ends bool) {
	for parts, hops := strings.Split(name, "/"), 0; len(parts) > 0; {
		next := cleanName(resolved + "/" + parts[0])
		parts = parts[1:]
		link := t[next]
		if link.kind != tar.TypeSymlink {
			resolved = next
			continue
		}
		if hops++; hops > maxLinkHops || len(link.target) > maxLinkLength {
			return "", false
		}
		if path.IsAbs(link.target) {
			resolved = ""
		}
		parts = append(strings.Split(link.target, "/"), parts...)
	}
	return resolved, true
}
