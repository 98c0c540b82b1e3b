package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"catalogsync/internal/redact"
)

// Format is a form in which a report is written.
type Format string

// The formats. All but the first two are files for another tool to act on.
const (
	AsList    Format = "list"
	AsJSON    Format = "json"
	AsMapping Format = "mapping"
	AsSkopeo  Format = "skopeo"
	AsIDMS    Format = "idms"
	AsITMS    Format = "itms"
)

// ErrNoDestination means that a format needs a destination which neither the config nor the request gives.
var ErrNoDestination = errors.New("give --to, or add an entry to `rewriteImages`")

// Output is a report in one format, with the warnings that only that format has.
type Output struct {
	Data     []byte
	Warnings []Warning
}

// Render returns the report in a format. An incomplete report gives no file for another tool, where it could replace a whole one.
func (r *Report) Render(format Format) (Output, error) {
	switch {
	case format == AsList:
		return r.renderList(), nil
	case format == AsJSON:
		data, err := json.MarshalIndent(r, "", "  ")
		return Output{Data: append(data, '\n')}, err
	case len(r.Incomplete) > 0:
		return Output{}, nil
	case format == AsMapping:
		return r.renderMapping()
	case format == AsSkopeo:
		return r.renderSkopeo()
	case format == AsIDMS:
		return r.renderIDMS()
	case format == AsITMS:
		return r.renderITMS()
	}
	return Output{}, fmt.Errorf("there is no format %q", format)
}

func (r *Report) renderList() Output {
	var lines []byte
	for _, image := range r.Images {
		lines = fmt.Appendln(lines, image.Source)
	}
	return Output{Data: lines}
}

func needDestinations(images []Image) error {
	var hosts []string
	for _, image := range images {
		if image.Destination.IsZero() {
			hosts = withSorted(hosts, image.Source.host)
		}
	}
	if len(hosts) > 0 {
		return fmt.Errorf("some images in %s have no destination: %w", redact.FirstFew(hosts), ErrNoDestination)
	}
	return nil
}

func refuseCollisions(images []Image) error {
	if found := collisions(images); len(found) > 0 {
		return fmt.Errorf("one image would overwrite another, since %s; give each its own `to` in `rewriteImages`", found[0])
	}
	return nil
}

func appendYAML[T any](data []byte, document T) ([]byte, error) {
	text := bytes.NewBuffer(data)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(document), encoder.Close())
	return text.Bytes(), err
}
