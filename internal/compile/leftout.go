package compile

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"catalogsync/internal/archive"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// leftOutFile is a manifest that cannot be read.
type leftOutFile struct {
	archive.File
	err error
}

func (f leftOutFile) String() string { return fmt.Sprintf("%s is left out: %v", f.Path, f.err) }

// clue tells whether a file that cannot be read is the one that something is missing from.
type clue func(archive.File) bool

// blame continues an error about something missing, which is often read alone, with the file that should have held it.
type blame struct{ file, text string }

// likelyCause looks among the files that cannot be read.
// The clues come from the surest to the least sure. If none fits, it blames no one file.
func (c *compiler) likelyCause(clues ...clue) blame {
	for _, fits := range clues {
		if i := slices.IndexFunc(c.leftOut, func(f leftOutFile) bool { return fits(f.File) }); i >= 0 {
			return blame{c.leftOut[i].Path, "; " + c.leftOut[i].String()}
		}
	}
	paths := lists.Map(c.leftOut, func(file leftOutFile) string { return file.Path })
	if len(paths) == 0 {
		return blame{}
	}
	return blame{text: "; it may be in what cannot be read: " + redact.FirstFew(paths)}
}

func isAt(want string) clue { return func(f archive.File) bool { return f.Path == want } }

func holds(text string) clue {
	return func(f archive.File) bool { return strings.Contains(string(f.Data), text) }
}

// looksLikeCSV goes by a file's kind or, since that may be what is broken, by its name.
func looksLikeCSV(f archive.File) bool {
	return holds(csvKind)(f) || strings.Contains(strings.ToLower(path.Base(f.Path)), "clusterserviceversion")
}

// cluesToCSV point to the file of the CSV with that name. Other CSVs mention the name too, but in `replaces` and `skips`.
func cluesToCSV(name string) []clue {
	named := regexp.MustCompile(`\bname"?: *["']?` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `["']?(\s|,|}|$)`)
	_, version, _ := strings.Cut(name, ".")
	return []clue{
		func(f archive.File) bool { return named.Match(f.Data) },
		func(f archive.File) bool { return strings.HasPrefix(path.Base(f.Path), name+".") },
		func(f archive.File) bool {
			return looksLikeCSV(f) && strings.TrimPrefix(path.Base(path.Dir(f.Path)), "v") == strings.TrimPrefix(version, "v")
		},
	}
}
