package compile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/model"
	"github.com/operator-framework/operator-registry/alpha/property"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/graph"
	"catalogsync/internal/manifest"
)

// An index runs the opm that it was built with, and opm has gained checks over the years. So clusters live with flaws that
// today's opm refuses. Those get a warning here, and the FBC that we write leaves them out, since any opm must accept it.

// markIfRefusedByOpm looks for the flaws that only the whole package shows. The catalog reports each as it leaves it out of the FBC.
func (c *compiler) markIfRefusedByOpm(pkg *artifact.Package, channels []fbc.Channel, top fbcBlob) {
	refused := len(validation.IsDNS1123Label(pkg.Name)) > 0 || c.hasRefusedBundle() || slices.ContainsFunc(channels, isRefusedChannel)
	if !refused {
		return
	}
	pkg.Authored.RefusedByOpm = true
	for _, channel := range channels {
		if cycle := graphOf(channel.Entries).Cycle(); cycle != nil {
			c.AddAt(top.file, finding.InvalidFBC, "channel %q has a cycle: %s", channel.Name, cycle)
		}
	}
}

func (c *compiler) hasRefusedBundle() bool {
	versions := map[string]bool{}
	for _, bundle := range c.draft.Bundles {
		version := bundle.Version
		if bundle.Release != "" {
			version += "-" + bundle.Release
		}
		if versions[version] || !c.isImageOrNone(bundle.Image) {
			return true
		}
		versions[version] = true
	}
	return false
}

func isRefusedChannel(channel fbc.Channel) bool {
	hasBadRange := slices.ContainsFunc(channel.Entries, func(entry fbc.Entry) bool {
		_, err := semver.ParseRange(entry.SkipRange)
		return entry.SkipRange != "" && err != nil
	})
	// Today's opm follows the replaces chain only as far as its first skipped entry.
	upgrades := graphOf(channel.Entries)
	chain := upgrades.Chain()
	if i := slices.IndexFunc(chain, func(entry graph.Entry) bool { return upgrades.Skipped(entry.Name) }); i >= 0 {
		chain = chain[:i]
	}
	return hasBadRange || len(strandedBeside(chain, upgrades, channel.Entries)) > 0
}

func (c *compiler) isImageOrNone(image string) bool {
	// Versions repeat most of their images, and parsing one is slow.
	if !c.validImages[image] {
		c.validImages[image] = image == "" || manifest.IsImage(image)
	}
	return c.validImages[image]
}

// blobForOutputs returns the bundle's blob as it was written, or else without what opm refuses in it. It drops a refused release from b too.
func (c *compiler) blobForOutputs(b *fbcBundle) ([]byte, error) {
	if !c.isImageOrNone(b.Image) {
		c.Add(finding.NotInstallable, "%s: %q is not an image's name, so OLM cannot pull the bundle", b.blob, b.Image)
	}
	mended := b.Bundle
	mended.RelatedImages = nil
	for _, related := range b.RelatedImages {
		if c.isImageOrNone(related.Image) {
			mended.RelatedImages = append(mended.RelatedImages, related)
		} else {
			c.Add(finding.NotInFBC, "%s: the related image %q is not an image's name, so the FBC leaves it out", b.blob, related.Image)
		}
	}
	releaseErr := b.checkRelease()
	if releaseErr == nil && len(mended.RelatedImages) == len(b.RelatedImages) {
		return b.blob.read(), nil
	}
	if releaseErr != nil {
		c.Add(finding.NotInFBC, "%s: the FBC leaves out its release, %q: %v", b.blob, b.own.Release, releaseErr)
		b.own.Release = ""
		// An inline bundle that is published as an image gets a new blob, with the properties that gRPC sends.
		mended.Properties, b.sent = b.withoutRelease(b.Properties), b.withoutRelease(b.sent)
	}
	return fbc.Encode(mended)
}

func (b *fbcBundle) withoutRelease(properties []property.Property) []property.Property {
	properties = slices.Clone(properties)
	at := slices.IndexFunc(properties, func(p property.Property) bool { return p.Type == property.TypePackage })
	properties[at] = property.MustBuildPackage(b.Package, b.own.Version)
	return properties
}

func (b *fbcBundle) checkRelease() error {
	if b.own.Release == "" {
		return nil
	}
	if _, err := model.NewRelease(b.own.Release); err != nil {
		return err
	}
	if len(b.version.Build) > 0 {
		return errors.New("with one, opm wants a version with no +")
	}
	if want := fmt.Sprintf("%s-v%s-%s", b.Package, b.version, b.own.Release); b.Name != want {
		return fmt.Errorf("with one, opm wants the name %s", want)
	}
	return nil
}
