package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/imageref"
)

var (
	registryNamespace = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*(/[A-Za-z0-9_][A-Za-z0-9_.-]*)*$`)
	variableName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// problems collects every mistake, so that one run of `check` shows them all.
type problems struct {
	prefix string
	list   []error
}

func (p *problems) require(ok bool, key, format string, args ...any) {
	if !ok {
		p.list = append(p.list, fmt.Errorf("%s%s: %s", p.prefix, key, fmt.Sprintf(format, args...)))
	}
}

func (p *problems) label(key, value string) {
	p.require(value == "" || len(validation.IsDNS1123Label(value)) == 0, key,
		"%q is not a valid name; use up to 63 lower-case letters, digits and inner hyphens", value)
}

func (p *problems) glob(key, pattern string) {
	_, err := path.Match(pattern, "")
	p.require(err == nil, key, "%q is not a valid glob", pattern)
}

func (p *problems) globs(key string, names Names) {
	for _, name := range names {
		p.glob(key, name)
		p.require(!strings.Contains(name, ":"), key, "%q names a release; put it under the source's pins", name)
	}
}

func (c *Config) check() error {
	var p problems
	p.require(c.DataDir != "", "dataDir", "must name a folder")
	p.require(c.Retention >= 0, "retention", "must not be negative")
	p.address("listen.grpc", c.Listen.GRPC)
	p.address("listen.http", c.Listen.HTTP)
	p.require(c.Listen.ShutdownDelay >= 0, "listen.shutdownDelay", "must not be negative")
	for field, value := range reflect.ValueOf(c.Limits).Fields() {
		p.require(value.Int() > 0, "limits."+field.Tag.Get("mapstructure"), "must be above zero")
	}
	k := c.Kubernetes
	p.label("kubernetes.namespace", k.Namespace)
	p.label("kubernetes.catalogNamespace", k.CatalogNamespace)
	p.require(k.Enabled || !k.LegacyAPI, "kubernetes.legacyAPI", "needs kubernetes.enabled: true")
	p.require(k.Enabled || !k.LeaderElection, "kubernetes.leaderElection", "needs kubernetes.enabled: true")
	p.require(k.Enabled || !k.ReportInstalls, "kubernetes.reportInstalls", "needs kubernetes.enabled: true")
	p.require(k.LegacyPollInterval == 0 || k.LegacyPollInterval >= time.Second,
		"kubernetes.legacyPollInterval", "%s is too short; use at least 1s", k.LegacyPollInterval)
	p.require(len(c.Sources) > 0 || k.LegacyAPI, "sources", "list at least one, with name, endpoint and registryNamespace")

	p.registries(c.Registries, k)

	var taken []string
	claim := func(name string) {
		p.require(name != "", "name", "is required")
		p.label("name", name)
		p.require(name != "localhost", "name", "localhost always means the first source; choose another name")
		p.require(name == "" || !slices.Contains(taken, name), "name", "%q is taken; sources and catalogs share one set of names", name)
		taken = append(taken, name)
	}
	published := map[string]bool{}
	claimRepository := func(publish Publish) {
		p.token("publish.authorizationToken", publish.AuthorizationToken, k)
		p.require(publish.Repository == "" || !published[publish.Repository],
			"publish.repository", "another source or catalog publishes there; give each its own")
		published[publish.Repository] = true
	}
	for i, source := range c.Sources {
		p.prefix = fmt.Sprintf("sources[%d].", i)
		claim(source.Name)
		p.source(source)
		p.token("authorizationToken", source.AuthorizationToken, k)
		claimRepository(source.Publish)
		p.noOverwrittenSource(source.Publish, Names{source.Name}, c.Sources)
	}
	sources := slices.Clone(taken)
	for _, catalog := range c.Catalogs {
		sources = append(sources, catalog.Name)
	}
	for i, catalog := range c.Catalogs {
		p.prefix = fmt.Sprintf("catalogs[%d].", i)
		claim(catalog.Name)
		p.label("targetNamespace", catalog.TargetNamespace)
		p.globs("packages", catalog.Packages)
		p.curation(catalog)
		p.approvals(catalog.Approved)
		p.mirror(catalog.Mirror)
		p.rewrites(catalog.RewriteImages)
		p.publish(catalog.Publish)
		claimRepository(catalog.Publish)
		p.noOverwrittenSource(catalog.Publish, c.RootsOf(catalog.Name), c.Sources)
		p.noCycle(c, catalog)
		p.require(len(catalog.Sources) > 0, "sources", "name at least one source")
		others := slices.DeleteFunc(slices.Clone(sources), func(name string) bool { return name == catalog.Name })
		for _, name := range catalog.Sources {
			// With the legacy API, the name may be an OperatorSource's.
			p.require(k.LegacyAPI || slices.Contains(sources, name), "sources", "no source is named %q, and no catalog; use one of: %s", name, strings.Join(others, ", "))
		}
	}
	return errors.Join(p.list...)
}

func (p *problems) address(key, address string) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	p.require(err == nil, key, `%q is not an address; write it like "127.0.0.1:8080" or ":8080"`, address)
}

// Check reports what is wrong with a source that did not come from Load. It leaves the name to the caller.
func (s Source) Check() error {
	var p problems
	p.source(s)
	return errors.Join(p.list...)
}

func (p *problems) source(s Source) {
	switch s.Type {
	case TypeAppRegistry, TypeOCI:
		p.endpoint(s)
		p.require(s.Path == "", "path", "is for types directory and fbc")
		p.require(registryNamespace.MatchString(s.RegistryNamespace) && (s.Type == TypeOCI || !strings.Contains(s.RegistryNamespace, "/")),
			"registryNamespace", "%q is not a registry namespace; give its name, such as community-operators", s.RegistryNamespace)
	case TypeDirectory:
		p.require(s.Path != "", "path", "is required with type: directory")
		p.require(s.Endpoint == "" && s.RegistryNamespace == "", "type", "a directory takes path, not endpoint or registryNamespace")
	case TypeFBC:
		p.fileBased(s)
	default:
		p.require(false, "type", "%q is unknown; use appregistry, oci, directory or fbc", s.Type)
	}
	p.require(s.Image == "" || s.Type == TypeFBC, "image", "is for an index image, so add type: fbc")
	p.require(len(s.Repositories) == 0 || s.Type == TypeOCI, "repositories", "is for type: oci; use packages to filter")
	p.require(s.InferEdges == nil || s.Type != TypeAppRegistry, "inferEdges", "is for types oci and directory; an app registry's packages declare their heads")
	for _, repository := range s.Repositories {
		p.require(registryNamespace.MatchString(repository), "repositories", "%q is not a repository's name under registryNamespace", repository)
	}
	p.require(len(s.Tags) == 0 || s.Type == TypeOCI, "tags", "is for type: oci; use pins to choose a release")
	for _, tag := range s.Tags {
		p.glob("tags", tag)
		p.require(!strings.ContainsAny(tag, ":/@"), "tags", `%q can match no tag; write the tag alone, like "v*"`, tag)
	}
	if _, err := s.RegistryPoll.Parse(); err != nil {
		p.list = append(p.list, fmt.Errorf("%sregistryPoll.%w", p.prefix, err))
	}
	p.require(s.RequestTimeout > 0, "requestTimeout", "must be above zero")
	p.require(s.MaxRemovalPercent >= 0 && s.MaxRemovalPercent <= 100, "maxRemovalPercent", "must be from 0 to 100")
	p.globs("packages", s.Packages)
	p.globs("exclude", s.Exclude)
	for _, pin := range s.Pins {
		name, release, _ := strings.Cut(pin, ":")
		p.require(name != "" && release != "", "pins", `%q is not a pin; write it like "etcd:1.0.0", with no space`, pin)
		p.require(release == s.Pin(name), "pins", "%q is pinned twice; keep one", name)
	}
	p.publish(s.Publish)
	p.verify(s)
}

// fileBased never quotes the image, which may hold a password.
func (p *problems) fileBased(s Source) {
	p.require((s.Image == "") != (s.Path == ""), "type", "fbc takes either image or path")
	p.require(s.Endpoint == "" && s.RegistryNamespace == "", "type", "fbc takes the whole name under image, and no endpoint or registryNamespace")
	p.require(s.InferEdges == nil, "inferEdges", "is for types oci and directory; a file-based catalog's graph is served as it is written")
	p.require(s.Image == "" || imageref.HasHost(s.Image), "image",
		"write it like registry.example.com/catalogs/index:v1, with the registry's host and no scheme; a digest may take the tag's place")
}

// endpoint never quotes the value, which may hold a password.
func (p *problems) endpoint(s Source) {
	text, example := s.Endpoint, "https://quay.example.com/cnr"
	if s.Type == TypeOCI {
		example = "registry.example.com"
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || strings.ContainsAny(text, "?#") {
		p.require(false, "endpoint", "must be the registry's address, such as %s", example)
		return
	}
	p.require(u.User == nil, "endpoint", "must not hold credentials; use authorizationToken")
	if s.Type == TypeOCI {
		p.require(u.Scheme == "https" || s.Insecure, "endpoint", "plain HTTP needs insecure: true")
		p.require(strings.Trim(u.Path, "/") == "", "endpoint", "must have no path; put that in registryNamespace")
	}
}

func (p *problems) token(key string, token Token, k Kubernetes) {
	set := slices.DeleteFunc([]string{token.File, token.Env, token.SecretName}, func(s string) bool { return s == "" })
	p.require(len(set) <= 1, key, "set only one of file, env and secretName")
	p.require(token.Env == "" || variableName.MatchString(token.Env), key+".env", "must be the name of a variable, not its value")
	p.require(token.SecretName == "" || k.Enabled, key+".secretName", "needs kubernetes.enabled: true")
	p.require(token.SecretName == "" || len(validation.IsDNS1123Subdomain(token.SecretName)) == 0, key+".secretName", "must be the name of a Secret")
}
