// Package registries says which registries may be asked for the images that catalogs name, and connects to them.
//
// The names come from other people's catalogs. So an image is read only from its source's own host and from the hosts
// under `registries`, and under "*" only from public addresses.
package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"

	"catalogsync/config"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source/credentials"
)

// Round lasts for one round of work, and connects to each host once, when it is first needed. A host that could not be
// reached is not tried again, and the next round reads the credentials afresh. It is safe for concurrent use.
type Round struct {
	config      *config.Config
	credentials credentials.Reader
	// timeout is for the hosts that are no source's own.
	timeout time.Duration

	mu          sync.Mutex
	connections map[access]*connection
}

// NewRound uses the config's registries, sources and limits. To read larger blobs, pass a copy with other limits.
func NewRound(cfg *config.Config, reader credentials.Reader) *Round {
	var longest time.Duration
	for _, source := range cfg.Sources {
		longest = max(longest, source.RequestTimeout)
	}
	timeout := cmp.Or(longest, config.DefaultSource().RequestTimeout)
	return &Round{config: cfg, credentials: reader, timeout: timeout, connections: map[access]*connection{}}
}

// Place is an image in one registry.
type Place struct {
	Client *ociclient.Client
	// Repository is the path, without the host.
	Repository string
	// Reference is the digest if the image's name has one, and else the tag.
	Reference string
	// Image is the whole name.
	Image string
}

// Check returns a *NotListedError if an image that a source names may not be read. It asks no registry.
func (r *Round) Check(source, image string) error {
	_, err := r.routes(source, image)
	return err
}

// Places yields the places of an image that a source names, in the order to try them: the mirrors, and then its own host.
// A place that cannot be reached comes as an error. The source's name is empty for an image that the config names.
func (r *Round) Places(ctx context.Context, source, image string) iter.Seq2[Place, error] {
	routes, err := r.routes(source, image)
	if err != nil {
		return func(yield func(Place, error) bool) { yield(Place{}, err) }
	}
	return r.placesOf(ctx, routes)
}

// Mirrors is Places without the image's own host, for a source that asks that one itself.
func (r *Round) Mirrors(ctx context.Context, source, image string) iter.Seq2[Place, error] {
	routes, _ := r.routes(source, image) // The source reports a name that cannot be used.
	return r.placesOf(ctx, routes[:max(len(routes)-1, 0)])
}

func (r *Round) placesOf(ctx context.Context, routes []route) iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		for _, route := range routes {
			var err error
			place := PlaceOf(route.image)
			place.Client, err = r.connect(ctx, route.access)
			if !yield(place, err) {
				return
			}
		}
	}
}

// PlaceOf returns the place that a result of reference.ParseDockerRef names, with no client.
func PlaceOf(image reference.Named) Place {
	return Place{Repository: reference.Path(image), Reference: referenceOf(image), Image: image.String()}
}

func referenceOf(image reference.Named) string {
	if pinned, hasDigest := image.(reference.Digested); hasDigest {
		return pinned.Digest().String()
	}
	return image.(reference.Tagged).Tag() // ParseDockerRef gives it one or the other.
}

// Read calls read with each of an image's places until it succeeds. If it never does, the error
// wraps that of the image's own host, and only quotes those of the mirrors.
func (r *Round) Read(ctx context.Context, source, image string, read func(Place) error) error {
	var last error
	var lastImage, mirrors string
	for place, err := range r.Places(ctx, source, image) {
		if err == nil {
			err = read(place)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		if last != nil {
			mirrors += fmt.Sprintf("; and its mirror %s: %v", imageref.Repository(lastImage), last)
		}
		last, lastImage = err, place.Image
	}
	if errors.Is(last, httpclient.ErrNotPublic) {
		last = fmt.Errorf("%w; \"*\" under `registries` stands only for public hosts, so give this one an entry of its own", last)
	}
	return fmt.Errorf("%w%s", last, mirrors)
}

// Destination returns a client that may push under a prefix, which is a host and any path, and returns that path.
// The admin has named it, so it needs no entry. One that matches gives it a login, a CA and `insecure`.
func (r *Round) Destination(ctx context.Context, prefix string) (client *ociclient.Client, path string, err error) {
	return r.named(ctx, prefix, true)
}

// Mirror is Destination for a client that only reads, since some registries refuse a login that asks for more than it may have.
func (r *Round) Mirror(ctx context.Context, prefix string) (client *ociclient.Client, path string, err error) {
	return r.named(ctx, prefix, false)
}

func (r *Round) named(ctx context.Context, prefix string, push bool) (client *ociclient.Client, path string, err error) {
	prefix = imageref.TrimPrefix(prefix)
	host, path, _ := strings.Cut(prefix, "/")
	through := r.entryAccess(host, r.config.Registries.For(prefix))
	through.push = push
	client, err = r.connect(ctx, through)
	if errors.Is(err, ociclient.ErrPlainHTTP) {
		err = fmt.Errorf("%w; set that in an entry for %s under `registries`", err, host)
	}
	return client, path, err
}

// Close drops the idle connections. No call may be running.
func (r *Round) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.connections {
		c.transport.Close()
	}
}

type connection struct {
	transport *httpclient.Transport
	// turn is held while the other fields are used. Unlike a mutex, it can be waited for until a context ends.
	turn   chan struct{}
	client *ociclient.Client
	err    error
}

func (r *Round) connectionFor(through access) *connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections[through] == nil {
		options := httpclient.Options{CAFile: through.caFile, Timeout: through.timeout, PublicOnly: through.publicOnly}
		r.connections[through] = &connection{transport: httpclient.New(options), turn: make(chan struct{}, 1)}
	}
	return r.connections[through]
}

func (r *Round) connect(ctx context.Context, through access) (*ociclient.Client, error) {
	c := r.connectionFor(through)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.client != nil || c.err != nil {
		return c.client, c.err
	}
	// One pull secret often serves many hosts, of which some need no login.
	client, err := ociclient.Connect(ctx, ociclient.Options{
		Endpoint: through.endpoint, Insecure: through.insecure, Push: through.push, LoginOptional: true,
		Token: through.token, Credentials: r.credentials, Transport: c.transport, Limits: r.config.Limits,
	})
	// A caller that gave up says nothing about the host.
	if err == nil || ctx.Err() == nil {
		c.client, c.err = client, err
	}
	return client, err
}
