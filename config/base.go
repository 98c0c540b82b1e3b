package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// LoadBase is Load for an earlier version of the config at successor. A file with nothing in it gives a config with no source.
//
// The file may lie in a checkout of its own, or alone where `git show` has put it. So a relative path means what is beside the file
// if that exists, and otherwise what is beside its successor.
func LoadBase(path, successor string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	if isBlank(data) {
		return new(defaults()), nil
	}
	cfg, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	own, ownErr := filepath.Abs(filepath.Dir(path))
	other, otherErr := filepath.Abs(filepath.Dir(successor))
	if err := errors.Join(ownErr, otherErr); err != nil {
		return nil, err
	}
	hasSameName := filepath.Base(path) == filepath.Base(successor)
	for _, each := range cfg.paths() {
		if filepath.IsAbs(*each.value) {
			continue
		}
		// The folders "." and ".." exist beside any file, so only the file's name can show that it is in a checkout.
		last := filepath.Base(filepath.Clean(*each.value))
		isAbove := last == "." || last == ".."
		beside := filepath.Join(own, *each.value)
		if _, err := os.Stat(beside); err == nil && (hasSameName || !isAbove) {
			*each.value = beside
		}
	}
	cfg.resolvePaths(other)
	return cfg.withSoundKeys(path)
}

// isBlank reports whether a file has no more than comments and empty documents.
func isBlank(data []byte) bool {
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); err != nil {
			return errors.Is(err, io.EOF)
		}
		if document.Content[0].Tag != "!!null" {
			return false
		}
	}
}
