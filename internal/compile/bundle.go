package compile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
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
		Provides:        csv.csv.ownedServices,
		ServiceAccounts: csv.csv.serviceAccounts,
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

	header, err := bundleHeader(pkg, bundle, csv.csv.requires, declared)
	var encoded []byte
	if err == nil {
		encoded, err = proto.MarshalOptions{Deterministic: true}.Marshal(header)
	}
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
	c.checkMessage(pkg, c.writeBundle(bundle, encoded, objects, trimmed), csv)
}

// writeBundle adds the bundle to the draft, and returns it with its pieces and its digest.
func (c *compiler) writeBundle(bundle artifact.Bundle, header []byte, objects, trimmed []object) artifact.Bundle {
	digest := sha256.New()
	add := func(data []byte, sum [sha256.Size]byte) artifact.Piece {
		digest.Write(sum[:])
		return c.draft.Add(artifact.Content{Data: data, Sum: sum})
	}
	bundle.Header = add(header, sha256.Sum256(header))
	for _, o := range objects {
		bundle.Manifests = append(bundle.Manifests, add(o.json, o.sum))
	}
	for _, o := range trimmed {
		bundle.Trimmed = append(bundle.Trimmed, add(o.json, o.sum))
	}
	bundle.Digest = hex.EncodeToString(digest.Sum(nil))
	c.draft.Bundles = append(c.draft.Bundles, bundle)
	return bundle
}
