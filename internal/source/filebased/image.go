package filebased

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/config"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/imageref"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/registries"
	"catalogsync/internal/source"
	"catalogsync/internal/source/image"
)

// Every replica reads the same platform, whatever its own is, so that they agree.
var preferredPlatform = v1.Platform{OS: "linux", Architecture: "amd64"}

var (
	errDatabase = errors.New("it is a SQLite index, which cannot be followed; convert it with `opm migrate IMAGE FOLDER`, and set `path` to that folder")
	errBundle   = errors.New("it is a bundle, and not a catalog; follow its repository with type: oci")
	errNoLabel  = fmt.Errorf("it is no catalog, since it lacks the label %s; "+
		"check `image`, or build the image from the Dockerfile that `opm generate dockerfile` writes", fbc.ConfigsLabel)
)

// refusal is a failure that every later pull of an image would repeat.
type refusal struct {
	digest string
	err    error
}

// readImage brings the memory up to date with the image that the config names, if that is trusted. It returns nil if no signature is checked.
// Mirrors come first. One that lacks the image or its signatures is passed over.
func (c *catalog) readImage(ctx context.Context, poll source.Poll) (*signedImage, error) {
	var passedOver string
	for mirror, err := range c.mirrors(ctx) {
		var signed *signedImage
		if err == nil {
			signed, err = c.readFrom(ctx, poll, mirror)
		}
		if err == nil && signed != nil && signed.refusal != nil {
			err = errors.New(signed.refusal.Message)
		}
		if err == nil {
			return signed, nil
		}
		passedOver += fmt.Sprintf("; and its mirror %s: %v", imageref.Repository(mirror.Image), err)
	}
	var signed *signedImage
	own, err := c.connect(ctx)
	if err == nil {
		signed, err = c.readFrom(ctx, poll, own)
	}
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, passedOver)
	}
	return signed, nil
}

// unbounded leaves it to the pull to hold the layers against imageSize, so that its error names that key.
func (c *catalog) unbounded() config.Limits {
	limits := c.Limits
	limits.BlobSize = limits.ImageSize + 1
	return limits
}

func (c *catalog) mirrors(ctx context.Context) iter.Seq2[registries.Place, error] {
	return func(yield func(registries.Place, error) bool) {
		if c.Whole == nil {
			return
		}
		cfg := *c.Whole()
		cfg.Limits = c.unbounded()
		round := registries.NewRound(&cfg, c.Credentials)
		defer round.Close()
		round.Mirrors(ctx, c.Config.Name, c.Config.Image)(yield)
	}
}

func (c *catalog) connect(ctx context.Context) (registries.Place, error) {
	named, err := reference.ParseDockerRef(c.Config.Image)
	if err != nil {
		return registries.Place{}, err
	}
	place := registries.PlaceOf(named)
	place.Client, err = ociclient.Connect(ctx, ociclient.Options{
		Endpoint: reference.Domain(named), Namespace: place.Repository, Insecure: c.Config.Insecure,
		Token: c.Config.AuthorizationToken, Credentials: c.Credentials, Transport: c.Transport, Limits: c.unbounded(),
	})
	return place, err
}

func (c *catalog) readFrom(ctx context.Context, poll source.Poll, place registries.Place) (*signedImage, error) {
	from := image.Repository{Client: place.Client, Name: place.Repository, Limits: c.Limits}
	// A digest is asked for too, so that an image which the registry has lost does not go unnoticed.
	digest, err := from.Client.Digest(ctx, from.Name, place.Reference)
	if errors.Is(err, ociclient.ErrMissing) {
		return nil, fmt.Errorf("the registry has no such image; check its repository, and its tag or digest: %w", err)
	} else if err != nil {
		return nil, err
	}
	if strings.Contains(place.Reference, ":") {
		digest = place.Reference
	}
	if poll.Keys != nil {
		return c.pullIfTrusted(ctx, poll, from, digest)
	}
	return nil, c.pullImage(ctx, from, digest)
}

func (c *catalog) pullImage(ctx context.Context, from image.Repository, digest string) (err error) {
	switch {
	case digest == c.refusal.digest:
		return c.refusal.err
	case digest == c.memory.Image && !slices.ContainsFunc(c.memory.Files, func(f file) bool { return !f.Content.isIn(c.Cache) }):
		return nil
	}
	for attempt := 1; ; attempt++ {
		p := &pull{catalog: c, from: from, left: c.Limits.ImageSize}
		err = p.findAndRun(ctx, digest)
		// Each layer has its own attempts, or an image of many would never arrive over a poor link.
		if p.pulled > 0 {
			attempt = 1
		}
		if attempt == httpclient.DownloadAttempts || (!errors.Is(err, ociclient.ErrCorrupt) && !errors.Is(err, httpclient.ErrCutOff)) {
			break
		}
	}
	if errors.Is(err, source.ErrInvalid) || limit.IsExceeded(err) {
		c.refusal = refusal{digest, err}
	}
	return err
}

func (p *pull) findAndRun(ctx context.Context, digest string) error {
	search := image.Search{Repository: p.from, Preferred: &preferredPlatform, Accept: func(_ string, labels map[string]string) error {
		switch {
		case labels[fbc.ConfigsLabel] != "":
			p.folder = image.CleanName(labels[fbc.ConfigsLabel])
			var err error
			if p.blocks, err = parseBlocks(labels[fbc.BlocksLabel]); err != nil {
				return image.Invalid(fmt.Errorf("its label %s cannot be read: %w", fbc.BlocksLabel, err))
			}
			return nil
		case labels[fbc.DatabaseLabel] != "":
			return image.Invalid(errDatabase)
		case labels[bundleformat.Package] != "":
			return image.Invalid(errBundle)
		}
		return source.ErrNotOperator
	}}
	var err error
	if p.descriptors, err = search.Find(ctx, digest); errors.Is(err, source.ErrNotOperator) {
		return image.Invalid(errNoLabel)
	} else if err != nil {
		return err
	}
	return p.run(ctx, digest)
}
