package config

import (
	"errors"
	"fmt"

	"catalogsync/internal/signature"
)

func (c *Config) checkKeyFiles() error {
	var problems []error
	for i, s := range c.Sources {
		for k, file := range s.Verify.PublicKeys {
			if _, err := signature.ReadKeys([]string{file}); err != nil {
				problems = append(problems, fmt.Errorf("sources[%d].verify.publicKeys[%d]: %w", i, k, err))
			}
		}
	}
	return errors.Join(problems...)
}

// keyFilesIn returns the key files that a config names, whether or not they can be read.
func keyFilesIn(path string, data []byte) (files Paths, isValid bool) {
	cfg, err := loadAt(path, data)
	if err != nil {
		return nil, false
	}
	for _, s := range cfg.Sources {
		files = append(files, s.Verify.PublicKeys...)
	}
	return files, true
}
