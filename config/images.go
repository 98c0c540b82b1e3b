package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"catalogsync/internal/imageref"
)

// Publish names the OCI repository that a catalog is pushed to.
type Publish struct {
	Repository         string `mapstructure:"repository"`
	Insecure           bool   `mapstructure:"insecure"`
	CAFile             string `mapstructure:"caFile"`
	AuthorizationToken Token  `mapstructure:"authorizationToken"`
	// Tags are moved to each catalog image that is pushed.
	Tags TagList `mapstructure:"tags"`
	// BaseImage is an opm image to build on, so that the catalog image can run as a pod.
	BaseImage string `mapstructure:"baseImage"`
	// ServeImages sends OLM to the published bundle images, in place of inline manifests.
	ServeImages bool `mapstructure:"serveImages"`
	// FlatBundles names the bundle repositories with no further path segment, for a registry that allows only two.
	FlatBundles bool `mapstructure:"flatBundles"`
}

// TagList is tags joined by commas. It is no slice, so that Publish can be compared with ==.
type TagList string

// Names returns the tags, or `latest` if there is none.
func (t TagList) Names() Names {
	if t == "" {
		return Names{"latest"}
	}
	return ParseNames(string(t))
}

// Rewrite moves the bundle images under one prefix to another. A prefix is a registry's host, and any whole path segments.
type Rewrite struct {
	From string `mapstructure:"from"`
	To   string `mapstructure:"to"`
}

var (
	wholeTag = regexp.MustCompile("^" + reference.TagRegexp.String() + "$")
	// reservedTag matches a revision's tag, and the tags under which signatures are kept.
	reservedTag = regexp.MustCompile(`^(rev-[0-9a-f]{12}$|sha256-)`)
)

func decodeTags(value any) (TagList, error) {
	names, err := decodeNames(value)
	if err == nil && len(names) == 0 {
		err = errors.New("is empty; name a tag, or leave the key out for `latest`")
	}
	return TagList(strings.Join(names, ",")), err
}

// publish never quotes an image's name, which may hold a password.
func (p *problems) publish(publish Publish) {
	if publish == (Publish{}) {
		return
	}
	named, err := reference.ParseNamed(publish.Repository)
	p.require(err == nil && reference.IsNameOnly(named), "publish.repository",
		"write it like registry.example.com/catalogs/community, with no scheme or tag")
	for _, tag := range publish.Tags.Names() {
		p.require(wholeTag.MatchString(tag), "publish.tags", "%q is not a tag; use up to 128 letters, digits, dots, hyphens and underscores", tag)
		p.require(!reservedTag.MatchString(tag), "publish.tags", "%q has the form of a tag that must never move; choose another", tag)
	}
	p.require(publish.BaseImage == "" || imageref.HasHost(publish.BaseImage), "publish.baseImage",
		"write it like registry.example.com/operator-framework/opm:v1.73.0, with the registry's host and no scheme; a digest may take the tag's place")
}

// noOverwrittenSource refuses to publish to the tag that one of the catalog's own sources follows.
// All that the catalog leaves out would otherwise be lost for good.
func (p *problems) noOverwrittenSource(publish Publish, names Names, sources []Source) {
	for _, source := range sources {
		followed, err := reference.ParseDockerRef(source.Image)
		if err != nil || !slices.Contains(names, source.Name) {
			continue
		}
		overwrites := slices.ContainsFunc(publish.Tags.Names(), func(tag string) bool { return followed.String() == publish.Repository+":"+tag })
		p.require(!overwrites, "publish.repository", "it would overwrite the image of source %s; choose another repository, or other `tags`", source.Name)
	}
}

func (p *problems) rewrites(rewrites []Rewrite) {
	for i, rewrite := range rewrites {
		key := fmt.Sprintf("rewriteImages[%d]", i)
		p.require(imageref.IsPrefix(rewrite.From), key+".from", prefixExample)
		p.require(imageref.IsPrefix(rewrite.To), key+".to", prefixExample)
		sameFrom := func(other Rewrite) bool { return imageref.TrimPrefix(other.From) == imageref.TrimPrefix(rewrite.From) }
		p.require(!slices.ContainsFunc(rewrites[:i], sameFrom), key+".from", "an earlier entry has the same; keep one")
	}
}
