package filebased

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/signature"
	"catalogsync/internal/source"
)

// view is a catalog's blobs by package. They are all in the cache, so it reads nothing from the image or the folder.
type view struct {
	source.Settings
	packages map[string]*item
	// unparsed has the files that have a problem. Anything may be in them.
	unparsed []file
	// emptied has the files that were read and hold no part of a package, by path. One that a package is served from has lost its content.
	emptied map[string]file
	listing source.Listing
	// signers names the trusted keys that have signed the image. It is empty if no signature is checked.
	signers signature.KeysID
}

// item is one package, or the blobs that belong to none.
type item struct {
	blobs  []storedBlob
	digest string
	// suspect, if it is set, has a part that cannot be parsed and seems to belong here.
	suspect *file
}

// storedBlob is a blob with the name that it has in its package's original.
type storedBlob struct {
	*blob
	name string
}

func newView(settings source.Settings, lastRead *memory, signers signature.KeysID) *view {
	v := &view{Settings: settings, signers: signers, emptied: map[string]file{}}
	v.listing.Image, v.listing.Blocks = lastRead.Image, lastRead.Blocks
	files := lastRead.Files
	var report finding.Report
	for _, f := range files {
		v.noteFile(f, &report)
	}
	v.packages = v.groupByPackage(files)
	for i, f := range files {
		for _, name := range f.Content.Suspects {
			if found := v.packages[name]; found != nil && found.suspect == nil && f.role() == unparsed {
				found.suspect = &files[i]
			}
		}
		for _, b := range f.Content.Blobs {
			// With no package to reject for it, the refusal would go unsaid.
			if b.Refusal != "" && len(v.packages) == 0 {
				report.AddAt(f.Path, finding.InvalidFBC, "%s", b.Refusal)
			}
			if b.Ambiguity != "" && v.Config.Selects(cmp.Or(b.Package, fbc.Extras)) && !v.Config.Strict {
				report.AddAbout(finding.Subject{Package: b.Package, File: f.Path}, finding.AmbiguousValue, "%s; the last value counts", b.ambiguityIn(f.Path))
			}
		}
	}
	v.listing.BuiltAsOne, v.listing.Foreign = true, v.foreignFilesAlone(files)
	v.listing.Notes, v.listing.EmptyHint = report.Notes, "the catalog holds no package; check `image` or `path`, and what "+fbc.IgnoreFile+" leaves out"
	v.listing.Items = lists.Map(slices.Sorted(maps.Keys(v.packages)), v.describe)
	return v
}

// noteFile reports a file that is not sound, and notes what it casts doubt on.
func (v *view) noteFile(f file, report *finding.Report) {
	switch f.role() {
	case sound:
		return
	case unparsed:
		v.unparsed = append(v.unparsed, f)
		v.listing.Unparsed = append(v.listing.Unparsed, f.Path)
		report.AddAt(f.Path, finding.InvalidFBC, "%s; nothing is removed until this file is mended, deleted or listed in %s",
			f.Content.Problem, fbc.IgnoreFile)
		return
	case empty:
		v.listing.Empty = append(v.listing.Empty, f.Path)
		report.AddOn(f.Path, finding.UnreadableFile, "holds no blob; write it again, delete it, or list it in %s", fbc.IgnoreFile)
	case stray, foreign:
		report.AddOn(f.Path, finding.UnreadableFile, "is no part of a catalog, and is left out; list it in %s", fbc.IgnoreFile)
	case template:
		report.AddAbout(finding.Subject{File: f.Path}, finding.UnreadableFile, "%s, and list the template in %s", aboutTemplate(f), fbc.IgnoreFile)
	}
	v.emptied[f.Path] = f
}

// foreignFilesAlone returns the foreign files and templates that are not named after a package which the catalog has.
func (v *view) foreignFilesAlone(files []file) []string {
	alone := lists.Filter(files, func(f file) bool {
		isBesidePackage := slices.ContainsFunc(fbc.NamesIn(f.Path), func(name string) bool { return v.packages[name] != nil })
		return (f.role() == foreign || f.role() == template) && !isBesidePackage
	})
	return lists.Map(alone, func(f file) string { return f.Path })
}

func (v *view) groupByPackage(files []file) map[string]*item {
	packages := map[string]*item{}
	for _, f := range files {
		for _, b := range f.Content.Blobs {
			if b.KnownSchema && packages[b.Package] == nil {
				packages[b.Package] = new(item)
			}
		}
	}
	// With no package beside them, other blobs must not make an empty catalog look filled.
	if len(packages) == 0 {
		return packages
	}
	extras := new(item)
	for _, f := range files {
		earlier := map[*item]int{}
		for i, b := range f.Content.Blobs {
			owner := packages[b.Package]
			if owner == nil && v.withholds(b.Package) {
				continue
			}
			owner = cmp.Or(owner, extras)
			owner.blobs = append(owner.blobs, storedBlob{&f.Content.Blobs[i], fbc.StoredName(f.Path, earlier[owner], b.Label)})
			earlier[owner]++
		}
	}
	if len(extras.blobs) > 0 {
		packages[fbc.Extras] = extras
	}
	for _, found := range packages {
		sum := sha256.New()
		for _, b := range found.blobs {
			sum.Write(append(append([]byte(b.name), 0), b.ID[:]...))
			sum.Write([]byte(b.Refusal))
		}
		found.digest = fmt.Sprintf("%x", sum.Sum(nil))
	}
	return packages
}

// withholds reports whether to leave out a blob of an unknown schema that names a package which the catalog lacks.
func (v *view) withholds(pkg string) bool {
	if pkg == "" || v.Config.Exclude.Match(pkg) {
		return pkg != ""
	}
	// The package may only be unreadable, and its last good content has the blob then.
	served, _ := v.Cache.ServedFiles(pkg)
	return len(v.unparsed) > 0 && len(served) > 0
}

func (v *view) describe(name string) source.Item {
	described := source.Item{Key: name, Repository: name, Releases: []string{""}, Fingerprint: v.packages[name].digest}
	// A file that breaks or is mended may change what becomes of any package.
	if err := v.checkWhole(name); err != nil {
		described.Fingerprint += " " + err.Error()
	}
	// A package that has not changed keeps the signatures of the image that it came in, for as long as the same keys sign the new ones.
	if v.signers != "" {
		described.Outline, described.Fingerprint = described.Fingerprint, described.Fingerprint+" "+string(v.signers)
	}
	return described
}

func (v *view) Listing() source.Listing { return v.listing }

func (v *view) Close() {}

// CheckAccess passes, since a catalog is read whole or not at all. Credentials cannot hide a part of it.
func (v *view) CheckAccess(context.Context) error { return nil }

// Lookup takes a package for gone only if every file could be parsed.
func (v *view) Lookup(_ context.Context, key string) (source.Item, error) {
	switch {
	case v.packages[key] != nil:
		return v.describe(key), nil
	case len(v.unparsed) > 0:
		err := fmt.Errorf("it is in no file that can be parsed, and stays until you %s", cureFor(v.unparsed[0]))
		return source.Item{}, source.Mark(err, source.ErrUnparsed)
	}
	if err := cmp.Or(v.checkNotEmptied(key), v.checkNotUnwritten(key)); err != nil {
		return source.Item{}, source.Mark(err, source.ErrUnparsed)
	}
	return source.Item{}, source.Mark(fmt.Errorf("%s is no longer in the catalog", key), source.ErrGone)
}

// Resolve refuses a package that may be incomplete, or is past the limits on one release.
func (v *view) Resolve(_ context.Context, wanted source.Item, _ string) (source.Ref, error) {
	if err := v.checkWhole(wanted.Key); err != nil {
		return source.Ref{}, source.Mark(err, source.ErrUnparsed)
	}
	found, budget := v.packages[wanted.Key], archive.Budget{Limits: v.Limits, OfCatalog: true}
	for _, b := range found.blobs {
		file, _, _ := fbc.ParseStoredName(b.name)
		if b.Refusal != "" {
			return source.Ref{}, source.Mark(fmt.Errorf("%s: %s", file, b.Refusal), source.ErrUnparsed)
		}
		if b.Ambiguity != "" && v.Config.Strict {
			return source.Ref{}, source.Mark(errors.New(b.ambiguityIn(file)), source.ErrUnparsed)
		}
		if err := budget.Spend(b.name, int64(b.Size)); err != nil {
			return source.Ref{}, err
		}
	}
	return source.Ref{Digest: found.digest}, nil
}

// checkWhole fails if a blob of the package may be in a part of a file that cannot be parsed.
func (v *view) checkWhole(name string) error {
	found := v.packages[name]
	if err := v.checkNotEmptied(name); err != nil || len(v.unparsed) == 0 {
		return err
	} else if found.suspect != nil {
		return fmt.Errorf("%s: %s", found.suspect.Path, found.suspect.Content.Problem)
	}
	served, err := v.Cache.ServedFiles(name)
	if err != nil {
		return fmt.Errorf("a part of it may be in %s, which cannot be parsed; %s", v.unparsed[0].Path, cureFor(v.unparsed[0]))
	}
	held := map[string]int{}
	for _, b := range found.blobs {
		held[b.Label]++
	}
	for _, stored := range served {
		if _, label, isBlob := fbc.ParseStoredName(stored); isBlob {
			held[label]--
			if held[label] < 0 {
				return fmt.Errorf("it has lost %s, which may be in a file that cannot be parsed; %s", label, cureFor(v.unparsed[0]))
			}
		}
	}
	return nil
}

// checkNotUnwritten fails if a package that is gone has left an empty file or a template under its name, as a render that failed does.
func (v *view) checkNotUnwritten(name string) error {
	for _, path := range slices.Sorted(maps.Keys(v.emptied)) {
		f := v.emptied[path]
		if (f.role() == empty || f.role() == template) && slices.Contains(fbc.NamesIn(path), name) {
			return fmt.Errorf("it may be meant to be in a file that holds no blob, and stays until you %s", cureFor(f))
		}
	}
	return nil
}

// checkNotEmptied fails if a file that the package is served from now holds no part of any package.
func (v *view) checkNotEmptied(name string) error {
	if len(v.emptied) == 0 {
		return nil
	}
	served, err := v.Cache.ServedFiles(name)
	// With its original damaged, a package that the source still has is taken as it is there.
	if err != nil && v.packages[name] == nil && len(v.listing.Empty) > 0 {
		return fmt.Errorf("it may have been in a file that holds no blob, and stays until you %s", cureFor(v.emptied[v.listing.Empty[0]]))
	}
	for _, stored := range served {
		path, _, _ := fbc.ParseStoredName(stored)
		f, isEmptied := v.emptied[path]
		// Templates pass through among the blobs that belong to no package.
		if isEmptied && (name != fbc.Extras || f.role() != template) {
			return fmt.Errorf("%s is empty of the blobs that it had, so the package's last good content stays; write the file again, or delete it", path)
		}
	}
	return nil
}

func (v *view) Fetch(_ context.Context, wanted source.Item, _ source.Ref, into source.Receiver) error {
	for _, b := range v.packages[wanted.Key].blobs {
		into.Cached(b.name, int64(b.Size), b.ID)
	}
	return nil
}
