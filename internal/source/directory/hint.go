package directory

import (
	"io"
	"io/fs"
	"path"

	"go.yaml.in/yaml/v3"

	"catalogsync/internal/source"
)

const (
	// ciFile is where the community operator repositories keep a package's settings, beside its bundle folders.
	ciFile    = "ci.yaml"
	maxCISize = 1 << 20
)

// graphHint reads the ci.yaml in the folder above a bundle's. One that cannot be read gives no hint.
func (s *scan) graphHint(bundleDir string) source.GraphHint {
	if bundleDir == "." {
		return source.GraphHint{}
	}
	name := path.Join(path.Dir(bundleDir), ciFile)
	hint, known := s.hints.Load(name)
	if !known {
		hint, _ = s.hints.LoadOrStore(name, s.readHint(name))
	}
	return hint.(source.GraphHint)
}

func (s *scan) readHint(name string) source.GraphHint {
	// Opening a pipe would hang.
	if info, err := fs.Stat(s.folder, name); err != nil || !info.Mode().IsRegular() {
		return source.GraphHint{}
	}
	file, err := s.folder.Open(name)
	if err != nil {
		return source.GraphHint{}
	}
	defer file.Close()
	var ci struct {
		UpdateGraph string `yaml:"updateGraph"`
		FBC         struct{ Enabled bool }
	}
	if yaml.NewDecoder(io.LimitReader(file, maxCISize)).Decode(&ci) != nil {
		return source.GraphHint{}
	}
	return source.GraphHint{
		SemverMode: ci.UpdateGraph == "semver-mode" || ci.UpdateGraph == "semver-skippatch" || ci.UpdateGraph == "semver-skippatch-mode",
		FBCEnabled: ci.FBC.Enabled,
	}
}
