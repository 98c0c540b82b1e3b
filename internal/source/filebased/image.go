package filebased

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/bundleformat"
	"catalogsync/internal/fbc"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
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
func (c *catalog) readImage(ctx context.Context, poll source.Poll) (*signedImage, error) {
	from, digest, err := c.followReference(ctx)
	switch {
	case err != nil:
		return nil, err
	case poll.Keys != nil:
		return c.pullIfTrusted(ctx, poll, from, digest)
	}
	return nil, c.pullImage(ctx, from, digest)
}

func (c *catalog) followReference(ctx context.Context) (from image.Repository, digest string, err error) {
	named, err := reference.ParseDockerRef(c.Config.Image)
	if err != nil {
		return from, "", err
	}
	// The pull holds the layers against imageSize itself, so that its error names that key.
	unbounded := c.Limits
	unbounded.BlobSize = c.Limits.ImageSize + 1
	from = image.Repository{Name: reference.Path(named), Limits: c.Limits}
	from.Client, err = ociclient.Connect(ctx, ociclient.Options{
		Endpoint: reference.Domain(named), Namespace: from.Name, Insecure: c.Config.Insecure,
		Token: c.Config.AuthorizationToken, Credentials: c.Credentials, Transport: c.Transport, Limits: unbounded,
	})
	if err != nil {
		return from, "", err
	}
	if digest, err = resolve(ctx, from, named); errors.Is(err, ociclient.ErrMissing) {
		err = fmt.Errorf("the registry has no such image; check its repository, and its tag or digest: %w", err)
	}
	return from, digest, err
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

// resolve asks for a digest too, so that an image which the registry has lost does not go unnoticed.
func resolve(ctx context.Context, from image.Repository, named reference.Named) (string, error) {
	if pinned, hasDigest := named.(reference.Digested); hasDigest {
		_, err := from.Client.Digest(ctx, from.Name, pinned.Digest().String())
		return pinned.Digest().String(), err
	}
	return from.Client.Digest(ctx, from.Name, named.(reference.Tagged).Tag()) // ParseDockerRef gives it one or the other.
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
