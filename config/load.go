package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"

	"catalogsync/internal/limit"
)

// The file cannot raise its own limit, so a variable does.
const maxSizeVariable = "CATALOGSYNC_MAXCONFIGSIZE"

// Load reads and checks a config file, and the key files and trusted roots that it names. The error has a line for each problem, which names the key.
func Load(path string) (*Config, error) {
	cfg, err := LoadWithoutKeys(path)
	if err != nil {
		return nil, err
	}
	return cfg.withSoundKeys(path)
}

// withSoundKeys reads the key files and trusted roots, and returns the config if all are sound.
func (c *Config) withSoundKeys(path string) (*Config, error) {
	var p problems
	for i, s := range c.Sources {
		p.verifyFiles(fmt.Sprintf("sources[%d]", i), s.Verify)
	}
	if len(p.list) > 0 {
		return nil, fmt.Errorf("%s: %w", path, errors.Join(p.list...))
	}
	return c, nil
}

// LoadWithoutKeys is Load for a config whose key files may be only on a daemon's machine.
func LoadWithoutKeys(path string) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return loadAt(path, data)
}

// loadAt reads data as the content of the file at path. It must open no file that the config names,
// since a plan takes its data from a caller over HTTP.
func loadAt(path string, data []byte) (*Config, error) {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	cfg, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	cfg.resolvePaths(folder)
	return cfg, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(path, file)
}

func readBounded(path string, content io.Reader) ([]byte, error) {
	maxSize := limit.Bytes(1 << 20)
	if text := os.Getenv(maxSizeVariable); text != "" {
		if err := maxSize.UnmarshalText([]byte(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", maxSizeVariable, err)
		}
	}
	data, err := io.ReadAll(io.LimitReader(content, int64(maxSize)+1))
	if len(data) > int(maxSize) {
		return nil, fmt.Errorf("%s is larger than %s; %s raises that limit", path, maxSize, maxSizeVariable)
	}
	return data, err
}

// Check reports what is wrong with the text of a config. It opens no file that the text names.
func Check(data []byte) error {
	_, err := parse(data)
	return err
}

func parse(data []byte) (*Config, error) {
	if err := checkKeys(data); err != nil {
		return nil, err
	}
	settings := viper.New()
	settings.SetConfigType("yaml") // It covers JSON, and unlike JSON it allows a byte-order mark.
	settings.SetEnvPrefix("CATALOGSYNC")
	settings.SetEnvKeyReplacer(strings.NewReplacer(".", "_"))
	for _, key := range scalarKeys(reflect.TypeFor[Config](), "") {
		settings.MustBindEnv(key)
	}
	if err := settings.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	cfg := defaults()
	err := settings.UnmarshalExact(&cfg, func(decoder *mapstructure.DecoderConfig) {
		decoder.WeaklyTypedInput = false
		decoder.DecodeHook = decodeValue
	})
	if err != nil {
		return nil, errors.Join(decodeProblems(err)...)
	}
	return &cfg, cfg.check()
}

func (c *Config) resolvePaths(folder string) {
	for _, path := range c.paths() {
		if !filepath.IsAbs(*path.value) {
			*path.value = filepath.Join(folder, *path.value)
		}
	}
}
