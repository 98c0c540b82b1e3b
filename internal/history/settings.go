package history

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"catalogsync/config"
	"catalogsync/sync"
)

// Settings are the parts of the config that can change what one catalog serves.
type Settings struct {
	// Values has the JSON of each key that is set.
	Values map[string]string `json:"values,omitempty"`
	Rules  []ruleSetting     `json:"rules,omitempty"`
	// Announcement changes no content, so it is no cause in the history. A plan still has to tell of it.
	Announcement Announcement `json:"announcement,omitzero"`
	// Images is no cause either, for the history follows bundles wherever they are pulled from.
	Images Images `json:"images,omitzero"`
}

// Images is where OLM is sent for a catalog's bundles. The zero value leaves them as their sources have them.
type Images struct {
	// Repository is `publish.repository` if `serveImages` is set.
	Repository string `json:"repository,omitempty"`
	// FlatBundles is `publish.flatBundles` if `serveImages` is set.
	FlatBundles bool `json:"flatBundles,omitempty"`
	// Rewrites is the JSON of `rewriteImages`.
	Rewrites string `json:"rewrites,omitempty"`
	// Mirror is `mirror.to`, and MaxPathDepth is the key beside it.
	Mirror       string `json:"mirror,omitempty"`
	MaxPathDepth int    `json:"maxPathDepth,omitempty"`
}

func imagesOf(publish config.Publish, rewrites []config.Rewrite) (images Images) {
	if publish.ServeImages {
		images.Repository, images.FlatBundles = publish.Repository, publish.FlatBundles
	}
	if len(rewrites) > 0 {
		images.Rewrites = string(encode(rewrites))
	}
	return images
}

// Announcement is where a catalog's CatalogSource is. The zero value means the default namespace.
type Announcement struct {
	Off       bool   `json:"off,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

type ruleSetting struct {
	Package string `json:"package"`
	Value   string `json:"value"`
}

// SettingsOf returns the settings of a source's own catalog. New content in a key file counts as a change to `verify`.
func SettingsOf(source *sync.State) Settings {
	cfg := source.Config
	s := Settings{Values: valuesOf(cfg), Announcement: Announcement{Off: cfg.Announce != nil && !*cfg.Announce}, Images: imagesOf(cfg.Publish, nil)}
	s.Values["limits"] = string(encode(source.Limits))
	if source.Keys != nil {
		s.Values["verify"] = fmt.Sprintf("%q", source.Keys.ID())
	}
	return s
}

func derivedSettings(cfg config.Catalog) Settings {
	s := Settings{Announcement: Announcement{Namespace: cfg.TargetNamespace}, Images: imagesOf(cfg.Publish, cfg.RewriteImages)}
	s.Images.Mirror, s.Images.MaxPathDepth = cfg.Mirror.To, cfg.Mirror.MaxPathDepth
	for _, rule := range cfg.Rules {
		s.Rules = append(s.Rules, ruleSetting{rule.Package, string(encode(valuesOf(rule)))})
	}
	cfg.Rules = nil
	s.Values = valuesOf(cfg)
	return s
}

// valuesOf leaves out what is not set, so that a release which adds a key does not look like a change to the config.
func valuesOf[Section any](section Section) map[string]string {
	values := map[string]string{}
	for field, value := range reflect.ValueOf(section).Fields() {
		if key := field.Tag.Get("mapstructure"); key != "" && !value.IsZero() && field.Tag.Get("content") != "same" {
			values[key] = string(encode(value.Interface()))
		}
	}
	return values
}

// ChangedKeys returns the keys whose values differ from the earlier ones. It does not look at rules.
func (s Settings) ChangedKeys(earlier Settings) []string {
	all := sets.KeySet(s.Values).Union(sets.KeySet(earlier.Values))
	return slices.DeleteFunc(sets.List(all), func(key string) bool { return s.Values[key] == earlier.Values[key] })
}

// Names returns the value of a key that holds names, which is empty if the key is not set.
func (s Settings) Names(key string) config.Names {
	var names config.Names
	_ = json.Unmarshal([]byte(s.Values[key]), &names)
	return names
}

// changedRules returns the places of the rules that are new or edited, and of those that are gone, among the ones that matter.
func (s Settings) changedRules(earlier Settings, matters func(ruleSetting) bool) []string {
	var places []string
	edited := map[string]bool{}
	for i, rule := range s.Rules {
		if matters(rule) && !slices.Contains(earlier.Rules, rule) {
			places, edited[rule.Package] = append(places, fmt.Sprintf("rules[%d]", i)), true
		}
	}
	for i, rule := range earlier.Rules {
		if matters(rule) && !slices.Contains(s.Rules, rule) && !edited[rule.Package] {
			places = append(places, fmt.Sprintf("%srules[%d]", former, i))
		}
	}
	return places
}

// Differ reports whether anything has changed since the earlier settings.
func (s Settings) Differ(earlier Settings) bool {
	return !maps.Equal(s.Values, earlier.Values) || !slices.Equal(s.Rules, earlier.Rules)
}

func (s Settings) ofSource() bool { return s.Values["type"] != "" }
