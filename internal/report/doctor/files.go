package doctor

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// ReadFiles reads files, the YAML and JSON files under folders, and for "-" stdin.
// It fails only for a path that does not exist; what cannot be read is a risk.
func ReadFiles(paths []string, stdin io.Reader, namespace string) (*Objects, error) {
	objects := newObjects()
	for _, path := range paths {
		if path == "-" {
			objects.addStream(stdin, origin{file: "stdin", namespace: namespace})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			objects.addFolder(path, namespace)
		} else {
			objects.addFile(path, namespace)
		}
	}
	// This is all that a pipe holds when the command before it has failed.
	if !objects.sawObject && len(objects.unreadable) == 0 {
		objects.cannotRead(strings.Join(paths, ", "), errors.New("there is no Kubernetes object in it"))
	}
	if len(objects.subscriptions) == 0 && objects.leftOut {
		objects.skipped = append(objects.skipped, "every Subscription in the files, since none is in namespace "+namespace)
	}
	return objects, nil
}

func (o *Objects) addFolder(root, namespace string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error { // It never returns an error.
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			o.cannotRead(path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			o.addFile(path, namespace)
		}
		return nil
	})
}

func (o *Objects) addFile(path, namespace string) {
	file, err := os.Open(path)
	if err != nil {
		o.cannotRead(path, err)
		return
	}
	defer file.Close()
	o.addStream(file, origin{file: path, namespace: namespace})
}

// addStream splits the documents before it parses any, so that a broken one costs only itself.
func (o *Objects) addStream(stream io.Reader, from origin) {
	text := transform.NewReader(stream, unicode.BOMOverride(transform.Nop))
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(text))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		_, badSeparator := errors.AsType[kubeyaml.YAMLSyntaxError](err)
		if err != nil && !badSeparator {
			o.cannotRead(from.file, err)
			return
		}
		if err == nil {
			err = o.addDocument(document, from)
		}
		if err != nil {
			o.cannotRead(fmt.Sprintf("%s, document %d", from.file, number), err)
		}
	}
}

func (o *Objects) addDocument(document []byte, from origin) error {
	values, isJSON := jsonValues(document)
	if !isJSON {
		value, err := yaml.YAMLToJSON(document)
		if err != nil {
			return err
		}
		values = []json.RawMessage{value}
	}
	for _, value := range values {
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil {
			items = []json.RawMessage{value}
		}
		for _, item := range items {
			o.add(item, from)
		}
	}
	return nil
}

// jsonValues reads values that follow each other, as jq prints them.
func jsonValues(data []byte) (values []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
}
