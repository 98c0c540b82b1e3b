package compile

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// origin is where a bundle was found.
type origin struct {
	pkg            string
	csv            object
	metadataFolder string
	openShiftRange string
	// place is set for a single bundle.
	place *artifact.Placement
	// misread says that OLM would find other objects in the bundle's image than we do, and untidy that OLM v1 could not read it.
	misread, untidy bool
	// unchecked has the sums of what else OLM would find in the image.
	unchecked [][]byte
}

func (c *compiler) addBundle(from origin) {
	pkg, csv, place := from.pkg, from.csv, from.place
	defer c.Enter(csv.subject(pkg))()
	objects := c.bundleObjects(csv)
	bundle := artifact.Bundle{
		Name:            csv.name,
		Version:         csv.csv.version,
		Release:         csv.csv.release,
		Placement:       place,
		SkipRange:       csv.csv.skipRange,
		DisplayName:     redact.Line(csv.csv.displayName),
		Summary:         redact.Line(csv.csv.summary),
		ServiceAccounts: csv.csv.serviceAccounts,
	}
	for _, owned := range csv.csv.ownedServices {
		bundle.Provides = append(bundle.Provides, property.GVK{Group: owned.Group, Kind: owned.Kind, Version: owned.Version})
	}
	for _, o := range objects {
		bundle.Provides = slices.Concat(bundle.Provides, o.crd.provides)
		if o.kind == "ServiceAccount" {
			bundle.ServiceAccounts = slices.Concat(bundle.ServiceAccounts, []string{o.name})
		}
	}
	bundle.Provides = sortedAPIs(bundle.Provides)
	bundle.ServiceAccounts = slices.Compact(slices.Sorted(slices.Values(bundle.ServiceAccounts)))
	c.reportStrayLists(csv, from.metadataFolder)
	inMetadata := c.declaredIn(from.metadataFolder)
	bundle.ContentID = c.contentID(objects, inMetadata, from.unchecked)
	declared := c.checkDeclarations(append(inMetadata, c.annotatedProperties(csv)...),
		property.Package{PackageName: pkg, Version: bundle.Version, Release: bundle.Release})
	// OLM would pull the image as it is, so a bundle that needed conversion goes inline.
	if place != nil && !from.misread && !slices.ContainsFunc(objects, func(o object) bool { return o.converted }) {
		bundle.Image = c.options.Image
	}

	header, encoded, err := headerOf(bundle, allProperties(pkg, bundle, csv.csv.requires, declared))
	if err != nil {
		c.AddAt(csv.file, finding.InvalidBundle, "%v", err)
		return
	}
	c.checkBundle(objects, header)
	bundle.Needs = needsOf(header, csv.csv.minKubeVersion, cmp.Or(from.openShiftRange, csv.csv.annotations[openShiftVersions]))
	bundle.RefusedByOLMv1 = refusedByOLMv1(objects, header, from.untidy && bundle.Image != "")
	var trimmed []object
	if bundle.Image != "" {
		objects = objects[:1]
	} else {
		trimmed = c.fitInstallPlan(objects, header)
	}
	c.checkMessage(pkg, c.writeBundle(bundle, artifact.NewContent(encoded), objects, trimmed), csv)
}

// writeBundle adds the bundle to the draft, and returns it with its pieces and its digest.
func (c *compiler) writeBundle(bundle artifact.Bundle, header artifact.Content, objects, trimmed []object) artifact.Bundle {
	bundle.Header = c.draft.Add(header)
	bundle.Manifests = c.addObjects(objects)
	bundle.Trimmed = c.addObjects(trimmed)
	sums := header.Sum[:]
	for _, o := range slices.Concat(objects, trimmed) {
		sums = append(sums, o.Sum[:]...)
	}
	bundle.Digest = hex.EncodeToString(sumOf(sums))
	c.draft.Bundles = append(c.draft.Bundles, bundle)
	return bundle
}

func (c *compiler) addObjects(objects []object) []artifact.Piece {
	return lists.Map(objects, func(o object) artifact.Piece { return c.draft.Add(o.Content) })
}
