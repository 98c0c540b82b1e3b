// Package publish pushes a catalog as the images that OLM v1 takes: one for each inline bundle, and one for the FBC.
package publish

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/source/credentials"
)

const (
	catalogTag = "latest"
	// configsLabel tells opm and catalogd where the FBC is.
	configsLabel = "operators.operatorframework.io.index.configs.v1"
	// The transport's timeout covers a whole upload, and a catalog's layer can be several megabytes.
	minTimeout = 2 * time.Minute
)

// publisher pushes to one repository. Its calls must not overlap.
type publisher struct {
	options    ociclient.Options
	repository string
	// pushed has the images of each package's bundles, by the package's digest, as of the catalog image last.
	pushed map[string]map[string]string
	last   string
}

// newPublisher returns a publisher for a source that has a `publish` section.
func newPublisher(cfg config.Source, reader credentials.Reader) *publisher {
	host, repository, _ := strings.Cut(cfg.Publish.Repository, "/")
	return &publisher{repository: repository, options: ociclient.Options{
		Endpoint: host, Namespace: repository, Insecure: cfg.Publish.Insecure, Push: true,
		Token: cfg.Publish.AuthorizationToken, Credentials: reader, Limits: limit.Default(),
		Transport: httpclient.New(httpclient.Options{CAFile: cfg.Publish.CAFile, Timeout: max(cfg.RequestTimeout, minTimeout)}),
	}}
}

// Forget makes the next Publish ask the registry about every bundle.
func (p *publisher) Forget() { p.pushed, p.last = nil, "" }

// Publish returns the catalog's image by digest. Its tag moves only once the registry has all that it refers to.
func (p *publisher) Publish(ctx context.Context, content content) (string, error) {
	defer p.options.Transport.Close()
	client, err := ociclient.Connect(ctx, p.options)
	if err != nil {
		return "", err
	}
	if p.last != "" {
		if intact, err := client.Has(ctx, p.repository, catalogTag, p.last); err != nil {
			return "", err
		} else if !intact {
			p.Forget() // Whatever took the tag may have taken bundles too.
		}
	}
	if err := p.checkNothingIsLost(ctx, client, content); err != nil {
		return "", err
	}

	members := content.Packages()
	images, files := make([]map[string]string, len(members)), make([]archive.File, len(members))
	// Should this push fail, it may still have moved the tags of the packages that changed.
	maps.DeleteFunc(p.pushed, func(digest string, _ map[string]string) bool {
		return !slices.ContainsFunc(members, func(m catalog.Member) bool { return m.Digest() == digest })
	})
	group, groupCtx := errgroup.WithContext(ctx)
	// Building images takes processor and memory, which serving needs too.
	group.SetLimit(min(2*runtime.GOMAXPROCS(0), httpclient.Parallel))
	for i, member := range members {
		group.Go(func() (err error) {
			if images[i] = p.pushed[member.Digest()]; images[i] == nil {
				if images[i], err = p.pushBundles(groupCtx, client, member.FBC()); err != nil {
					return err
				}
			}
			var fbc bytes.Buffer
			err = member.WriteFBC(&fbc, images[i])
			files[i] = archive.File{Path: fbcPath(member.Name), Data: fbc.Bytes()}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	image, err := catalogImage(files)
	if err == nil {
		err = client.Push(ctx, p.repository, catalogTag, image)
	}
	if err != nil {
		return "", fmt.Errorf("push the catalog: %w", err)
	}
	p.pushed, p.last = map[string]map[string]string{}, image.Digest()
	for i, member := range members {
		p.pushed[member.Digest()] = images[i]
	}
	return client.Reference(p.repository, p.last), nil
}

// pushBundles returns the images of a package's inline bundles, by name. The package is nil if FBC cannot express it.
func (p *publisher) pushBundles(ctx context.Context, client *ociclient.Client, pkg *catalog.Package) (map[string]string, error) {
	images := map[string]string{}
	if pkg == nil {
		return images, nil
	}
	repository := p.repository + "-bundles/" + pkg.Name
	for _, bundle := range pkg.Bundles {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if bundle.Image != "" {
			continue
		}
		image, err := bundleImage(pkg, bundle)
		if err == nil {
			err = client.Push(ctx, repository, bundleTag(bundle), image)
		}
		if err != nil {
			return nil, fmt.Errorf("push bundle %s: %w", bundle.Name, err)
		}
		images[bundle.Name] = client.Reference(repository, image.Digest())
	}
	return images, nil
}

func fbcPath(pkg string) string { return "configs/" + pkg + "/catalog.json" }

func catalogImage(packages []archive.File) (ociclient.Image, error) {
	// This keeps the folder there when the catalog is empty.
	files := []archive.File{{Path: "configs/.indexignore"}}
	for _, file := range packages {
		if len(file.Data) > 0 {
			files = append(files, file)
		}
	}
	return ociclient.NewImage(files, map[string]string{configsLabel: "/configs"})
}
