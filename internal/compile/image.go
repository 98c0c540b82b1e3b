package compile

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"catalogsync/internal/archive"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
)

// Image is what OLM would unpack from a bundle's image.
type Image struct {
	// Name is the CSV's.
	Name string
	// Manifests are JSON, the CSV first.
	Manifests [][]byte
	// Hazards are the ways in which OLM could find more in the image than those.
	Hazards []string
}

// ReadImage reads the files of a bundle's image that OLM is sent to as it is. So unlike Compile, it converts nothing, and does not judge the bundle.
func (m *Memo) ReadImage(files []archive.File, limits limit.Set) (Image, error) {
	c := &compiler{options: Options{Limits: limits}, imageFiles: files}
	shown := slices.DeleteFunc(slices.Clone(files), func(file archive.File) bool { return archive.Hidden(file.Path) })
	c.contents = (&reader{&c.Report, manifest.Parser{Limits: limits}, false, m}).readAll(shown)
	if i := slices.IndexFunc(c.Notes, func(note finding.Note) bool { return note.Code == finding.LimitExceeded }); i >= 0 {
		return Image{}, errors.New(c.Notes[i].Message)
	}

	var image Image
	objectsIn := map[string][]object{}
	for _, o := range c.objects {
		if path.Dir(o.file) != "manifests" {
			continue
		}
		objectsIn[o.file] = append(objectsIn[o.file], o)
		switch {
		case o.csv == nil:
			image.Manifests = append(image.Manifests, o.Data)
		case image.Name == "":
			image.Name = o.name
			image.Manifests = slices.Insert(image.Manifests, 0, o.Data)
		default:
			image.Hazards = append(image.Hazards, fmt.Sprintf("%s has a second ClusterServiceVersion", o.file))
		}
	}
	if image.Name == "" {
		return Image{}, fmt.Errorf("it has no ClusterServiceVersion in manifests/%s", c.likelyCause(looksLikeCSV).text)
	}

	mismatches := c.imageMismatches()
	for _, file := range files {
		// Compile serves a bundle with such a file inline, and so has no need to ask what OLM would make of it.
		if ours := objectsIn[file.Path]; len(ours) > 1 {
			mismatches = append(mismatches, compareWithOLM(file, ours[:1])...)
		}
	}
	for _, each := range mismatches {
		if each.sum != nil {
			image.Hazards = append(image.Hazards, each.reason)
		}
	}
	return image, nil
}
