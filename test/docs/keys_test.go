package docs

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"

	"catalogsync/config"
	"catalogsync/internal/limit"
	h "catalogsync/test/harness"
)

const schemaFile = "config/config.schema.json"

// node is the part of a JSON Schema that describes a key.
type node struct {
	Name                 string `yaml:"-"`
	Ref                  string `yaml:"$ref"`
	Description          string
	Type, Default        any
	Enum, Required       []string
	AdditionalProperties *bool `yaml:"additionalProperties"`
	Properties           properties
	Items                *node
	Definitions          map[string]node
}

// properties keep the order of the file, which is that of the tables.
type properties []node

func (p *properties) UnmarshalYAML(mapping *yaml.Node) error {
	for pair := range slices.Chunk(mapping.Content, 2) {
		property := node{Name: pair[0].Value}
		if err := pair[1].Decode(&property); err != nil {
			return err
		}
		*p = append(*p, property)
	}
	return nil
}

func (n node) definition() string { return strings.TrimPrefix(n.Ref, "#/definitions/") }

func readSchema(t *testing.T) (root node) {
	h.Check(t, yaml.Unmarshal([]byte(read(t, schemaFile)), &root))
	return root
}

// schemaKeys returns every key by its path, such as catalogs[].rules[].minAge.
func schemaKeys(t *testing.T) map[string]node {
	root, keys := readSchema(t), map[string]node{}
	var visit func(path string, n node)
	visit = func(path string, n node) {
		if n.Ref != "" {
			n = root.Definitions[n.definition()]
		}
		if n.Items != nil {
			visit(path+"[]", *n.Items)
		}
		if n.Properties != nil && (n.AdditionalProperties == nil || *n.AdditionalProperties) {
			t.Errorf("the schema allows unknown keys under %q", path)
		}
		for _, property := range n.Properties {
			key := strings.TrimPrefix(path+"."+property.Name, ".")
			keys[key] = property
			visit(key, property)
		}
	}
	visit("", root)
	return keys
}

// loaderKeys returns the value of every key by its path. Of a list of sections it reads the first, or an empty one.
func loaderKeys(path string, section reflect.Value) map[string]reflect.Value {
	keys := map[string]reflect.Value{}
	for field, value := range section.Fields() {
		key := path + field.Tag.Get("mapstructure")
		keys[key] = value
		switch {
		case value.Kind() == reflect.Struct:
			maps.Copy(keys, loaderKeys(key+".", value))
		case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			withOne := reflect.Append(value, reflect.Zero(value.Type().Elem()))
			maps.Copy(keys, loaderKeys(key+"[].", withOne.Index(0)))
		}
	}
	return keys
}

func TestTheSchemaHasTheLoadersKeysAndTypes(t *testing.T) {
	inSchema, inLoader := map[string]string{}, map[string]string{}
	root := readSchema(t)
	for key, n := range schemaKeys(t) {
		if n.Description == "" {
			t.Errorf("%s has no description", key)
		}
		switch name := n.definition(); name {
		case "":
			// A list that may be left with no value is still a list.
			inSchema[key] = strings.Replace(fmt.Sprint(n.Type), "[array null]", "array", 1)
		case "duration", "size", "names", "strings":
			inSchema[key] = name
		case "someNames":
			inSchema[key] = "names"
		default:
			inSchema[key] = fmt.Sprint(root.Definitions[name].Type)
		}
	}
	for key, value := range loaderKeys("", reflect.ValueOf(config.Config{})) {
		inLoader[key] = typeInSchema(value)
	}
	if diff := cmp.Diff(inSchema, inLoader); diff != "" {
		t.Errorf("%s (-) and the loader (+) differ:\n%s", schemaFile, diff)
	}
}

func typeInSchema(value reflect.Value) string {
	switch value.Interface().(type) {
	case time.Duration, *time.Duration:
		return "duration"
	case limit.Bytes:
		return "size"
	case config.Names, config.TagList:
		return "names"
	case config.Ranges, config.Paths:
		return "strings"
	case bool, *bool:
		return "boolean"
	case int, *int:
		return "integer"
	}
	return map[reflect.Kind]string{reflect.String: "string", reflect.Slice: "array", reflect.Struct: "object"}[value.Kind()]
}

func TestTheSchemaHasTheLoadersDefaults(t *testing.T) {
	dir := t.TempDir()
	cfg, err := config.Load(h.WriteFile(t, filepath.Join(dir, "config.yaml"), "sources: [{name: a, endpoint: 'https://a.example.com', registryNamespace: a}]"))
	h.Check(t, err)
	source := &cfg.Sources[0]
	source.Name, source.Endpoint, source.RegistryNamespace = "", "", ""
	cfg.DataDir, err = filepath.Rel(dir, cfg.DataDir)
	h.Check(t, err)
	schedule, err := source.RegistryPoll.Parse()
	h.Check(t, err)
	interval := schedule.(cron.ConstantDelaySchedule).Delay

	// The loader leaves these keys unset, and their readers take that to mean these values.
	inLoader := map[string]any{
		"listen.shutdownDelay":            time.Duration(0),
		"kubernetes.legacyPollInterval":   interval,
		"sources[].registryPoll.interval": interval,
		"sources[].announce":              true,
		"sources[].inferEdges":            true,
		"sources[].publish.tags":          strings.Join(source.Publish.Tags.Names(), ","),
		"catalogs[].publish.tags":         strings.Join(source.Publish.Tags.Names(), ","),
		"catalogs[].dependencies":         config.DependenciesWarn,
		"catalogs[].rules[].approval":     config.ApprovalNever,
	}
	for key, value := range loaderKeys("", reflect.ValueOf(*cfg)) {
		isSection := slices.Contains([]string{"object", "array"}, typeInSchema(value))
		if value.Kind() == reflect.Bool || (!isSection && !value.IsZero()) {
			inLoader[key] = value.Interface()
		}
	}
	inSchema := map[string]any{}
	for key, n := range schemaKeys(t) {
		if n.Default != nil {
			inSchema[key] = decodeDefault(t, n)
		}
	}
	if diff := cmp.Diff(inSchema, inLoader); diff != "" {
		t.Errorf("the defaults of %s (-) and of the loader (+) differ:\n%s", schemaFile, diff)
	}
}

func decodeDefault(t *testing.T, n node) any {
	switch text := fmt.Sprint(n.Default); n.definition() {
	case "duration":
		duration, err := config.ParseDuration(text)
		h.Check(t, err)
		return duration
	case "size":
		var size limit.Bytes
		h.Check(t, size.UnmarshalText([]byte(text)))
		return size
	}
	return n.Default
}

// The loader names the values of an enum when it refuses another.
func TestTheSchemaHasTheLoadersEnums(t *testing.T) {
	refusal := regexp.MustCompile(`is unknown; use (.*)`)
	offered := func(key, value string) []string {
		match := refusal.FindStringSubmatch(fmt.Sprint(config.Check(configWith(key, value))))
		if match == nil {
			return nil
		}
		return strings.Split(strings.Replace(match[1], " or ", ", ", 1), ", ")
	}
	for key, n := range schemaKeys(t) {
		if diff := cmp.Diff(n.Enum, offered(key, "other")); diff != "" {
			t.Errorf("the values of %s in the schema (-) and in the loader (+) differ:\n%s", key, diff)
		}
		for _, value := range n.Enum {
			if offered(key, value) != nil {
				t.Errorf("the loader refuses %s: %s", key, value)
			}
		}
	}
}

// configWith returns a config that sets one key and nothing else.
func configWith(key, value string) []byte {
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		if list, isList := strings.CutSuffix(name, "[]"); isList {
			name, value = list, "["+value+"]"
		}
		value = "{" + name + ": " + value + "}"
	}
	return []byte(value)
}

// keyTable finds a generated table, which is named after a definition in the schema.
var keyTable = regexp.MustCompile(`(?m)^(<!-- keys:(\w+) -->\n)(?:\|.*\n)*`)

func TestTheTablesOfKeysAreTheSchemas(t *testing.T) {
	root := readSchema(t)
	root.Definitions["config"] = root
	var tables string
	for _, name := range []string{"docs/reference/configuration.md", "docs/reference/limits.md"} {
		expectGenerated(t, name, keyTable.ReplaceAllStringFunc(read(t, name), func(old string) string {
			match := keyTable.FindStringSubmatch(old)
			section := root.Definitions[match[2]]
			table := "| Key | Default | Meaning |\n|---|---|---|\n" + rows("", section)
			tables += table
			return match[1] + table
		}))
	}
	// The keys of a list's entries have no rows, so the list's description must name them.
	for key, n := range schemaKeys(t) {
		if n.Properties == nil && !strings.Contains(tables, code(n.Name)) && !strings.Contains(tables, "."+n.Name+"`") {
			t.Errorf("no table has the key %s", key)
		}
	}
}

func rows(prefix string, section node) string {
	var table strings.Builder
	for _, n := range section.Properties {
		fallback := " "
		switch {
		case n.Properties != nil:
			table.WriteString(rows(prefix+n.Name+".", n))
			continue
		case n.Default != nil:
			fallback = " " + code(fmt.Sprint(n.Default)) + " "
		case prefix == "" && slices.Contains(section.Required, n.Name):
			fallback = " required "
		}
		fmt.Fprintf(&table, "| %s |%s| %s |\n", code(prefix+n.Name), fallback, strings.TrimSuffix(n.Description, "."))
	}
	return table.String()
}
