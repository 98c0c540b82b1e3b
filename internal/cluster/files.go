package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
)

// A dump is often one list, with a copy of each CSV for every namespace.
const (
	maxFileSize limit.Bytes = 512 << 20
	maxValues               = 20_000_000
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

var (
	errNoObject = errors.New("there is no Kubernetes object in it")
	errTooLarge = fmt.Errorf("it is larger than %s; leave out the copied CSVs with -l '%s'", maxFileSize, NotCopied)
)

// ReadFiles reads files, the YAML and JSON files under folders, and Stdin.
// It fails only for a path that does not exist. What cannot be read is in Unreadable.
func ReadFiles(name string, paths []string, options Options) (*Cluster, error) {
	c := New(name, options)
	for _, path := range paths {
		if path == Stdin {
			c.AddStream(os.Stdin, "stdin")
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			c.addFolder(path)
		} else {
			c.AddFile(path)
		}
	}
	// This is all that a pipe holds when the command before it has failed.
	if !c.seen[anyKind] && len(c.Unreadable) == 0 {
		c.cannotRead(strings.Join(paths, ", "), "", errNoObject)
	}
	return c, nil
}

func (c *Cluster) addFolder(root string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error { // It never returns an error.
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			c.cannotRead(path, path, err)
		case name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.IsDir() && isGatheredInVain(name)):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && isManifestName(name):
			c.AddFile(path)
		case entry.Name() == "cluster-scoped-resources":
			c.isGathered = true
		case !entry.IsDir():
			c.passedOver = append(c.passedOver, path)
		}
		return nil
	})
}

func isManifestName(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
}

// isGatheredInVain reports whether a folder has the pods and logs of a must-gather, which are most of its size.
func isGatheredInVain(folder string) bool {
	parts := strings.Split(folder, "/")
	return len(parts) >= 3 && parts[len(parts)-3] == "namespaces" && parts[len(parts)-1] == "pods"
}

// AddFile reads one file.
func (c *Cluster) AddFile(path string) {
	file, err := os.Open(path)
	if err != nil {
		c.cannotRead(path, path, err)
		return
	}
	defer file.Close()
	var text bytes.Buffer
	if info, err := file.Stat(); err == nil && info.Size() > int64(maxFileSize) {
		c.cannotRead(path, path, errTooLarge)
		return
	} else if err == nil {
		text.Grow(int(info.Size()) + bytes.MinRead)
	}
	c.addThrough(&text, file, path)
}

// AddStream reads YAML or JSON, in UTF-8 or in the UTF-16 that PowerShell writes.
func (c *Cluster) AddStream(stream io.Reader, file string) {
	c.addThrough(new(bytes.Buffer), stream, file)
}

func (c *Cluster) addThrough(text *bytes.Buffer, stream io.Reader, file string) {
	size, err := text.ReadFrom(io.LimitReader(stream, int64(maxFileSize)+1))
	data := text.Bytes()
	if size > int64(maxFileSize) {
		err = errTooLarge
	}
	// A byte order mark is not ASCII, and without one there is nothing to convert.
	if err == nil && size > 0 && data[0] >= utf8.RuneSelf {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		c.cannotRead(file, file, err)
		return
	}
	switch {
	case c.addText(data, file) == nil:
	case !isText(data):
		c.cannotRead(file, file, errors.New("it is not text; if it is compressed or an archive, unpack it"))
	default:
		c.addOneByOne(data, file)
	}
}

func isText(data []byte) bool { return strings.HasPrefix(http.DetectContentType(data), "text/") }

// addOneByOne splits the documents before it parses any, so that a broken one costs only itself.
func (c *Cluster) addOneByOne(data []byte, file string) {
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			err = c.addText(document, file)
		}
		if err != nil {
			c.cannotRead(fmt.Sprintf("%s, document %d", file, number), file, err)
		}
	}
}

// addText adds all of a text's documents, or none.
func (c *Cluster) addText(data []byte, file string) error {
	documents, err := parseJSON(data)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its JSON is cut short")
	} else if err != nil {
		documents, err = parseYAML(data)
	}
	for _, document := range documents {
		c.Add(document, file)
	}
	return err
}

// parseJSON reads values that follow each other, as jq prints them.
func parseJSON(data []byte) (documents []manifest.Object, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		var value any
		if err := jsonv2.UnmarshalDecode(decoder, &value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			if document, isObject := item.(manifest.Object); isObject {
				documents = append(documents, document)
			}
		}
	}
}

func parseYAML(data []byte) (documents []manifest.Object, err error) {
	parser := manifest.Parser{Limits: limit.Default()}
	parser.Limits.YAMLNodes = maxValues
	parsed, err := parser.Parse(separateLists(data))
	for _, each := range parsed {
		if isJoined(each) {
			return nil, errors.New("it has several lists or objects in one document; put a line of --- between them")
		}
		documents = append(documents, each.Object)
	}
	return documents, err
}

// isJoined reports whether a document is several that were appended to each other. YAML would keep only the last.
func isJoined(document manifest.Document) bool {
	repeats := func(key string) bool {
		_, isAtTop := document.Object[key]
		return isAtTop && slices.ContainsFunc(document.RepeatedKeys, func(repeated string) bool { return strings.HasPrefix(repeated, key+" ") })
	}
	return repeats("items") || repeats("metadata")
}

// separateLists gives a document of its own to each List that kubectl has appended to a file. YAML would keep only the items of the last.
func separateLists(data []byte) []byte {
	for _, start := range []string{"apiVersion: v1\nitems:", "apiVersion: v1\r\nitems:"} {
		if joined := []byte("\n" + start); bytes.Contains(data, joined) {
			data = bytes.ReplaceAll(data, joined, []byte("\n---\n"+start))
		}
	}
	return data
}
