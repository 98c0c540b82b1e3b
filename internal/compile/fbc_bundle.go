package compile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
	"catalogsync/internal/redact"
)

// fbcBundle is an olm.bundle with its properties parsed.
type fbcBundle struct {
	fbc.Bundle
	blob    fbcBlob
	own     property.Package
	version semver.Version
	// sent has the properties that go over gRPC. The manifests and the CSV's metadata are not among them.
	sent     []property.Property
	objects  []object
	metadata *property.CSVMetadata
}

func (c *compiler) addFBCBundles(pkg *artifact.Package, written fbc.Package, blobs []fbcBlob) {
	maker := c.newCSVMaker(written)
	for _, blob := range blobs {
		err := c.compileFBCBundle(pkg, blob, maker)
		if limit.IsExceeded(err) {
			c.AddAbout(blob.subject(), finding.LimitExceeded, "%s: %v", blob, err)
			return
		} else if err != nil {
			c.AddAbout(blob.subject(), finding.InvalidFBC, "%s: %v", blob, err)
		}
	}
}

func (c *compiler) compileFBCBundle(pkg *artifact.Package, blob fbcBlob, maker csvMaker) error {
	defer c.Enter(blob.subject())()
	blob.read = sync.OnceValue(blob.read)
	b := fbcBundle{blob: blob}
	if !c.decodeBlob(blob, &b.Bundle) {
		return nil // That is reported already.
	}
	c.checkName(blob.file, "the bundle's name", b.Name)
	if err := c.parseProperties(&b); err != nil {
		return err
	}
	if err := b.check(); err != nil {
		return err
	}
	pkg.Bundles = append(pkg.Bundles, len(c.draft.Bundles))
	return c.addFBCBundle(b, maker)
}

func (c *compiler) parseProperties(b *fbcBundle) error {
	packages := 0
	for i, p := range b.Properties {
		var err error
		switch p.Type {
		case property.TypeBundleObject:
			err = c.addFBCObject(b, i)
		case property.TypeCSVMetadata:
			if b.metadata != nil {
				err = errors.New("a bundle may have only one")
			} else {
				b.metadata = new(property.CSVMetadata)
				err = fbc.Decode(p.Value, b.metadata)
			}
		case property.TypePackage:
			packages++
			err = fbc.Decode(p.Value, &b.own)
			b.sent = append(b.sent, p)
		case property.TypeGVK:
			b.sent = append(b.sent, p) // Making the header parses it.
		default:
			if _, err = property.Parse([]property.Property{p}); err == nil {
				c.checkRequirement(fmt.Sprintf("%s: properties[%d] (%s)", b.blob, i, p.Type), p)
			}
			b.sent = append(b.sent, p)
		}
		if err != nil {
			return fmt.Errorf("properties[%d] (%s): %w", i, p.Type, err)
		}
	}
	if packages != 1 {
		return fmt.Errorf("it must have one property of type %s, and has %d", property.TypePackage, packages)
	}
	return nil
}

// checkRequirement only warns, since opm serves what OLM's resolver will fail on.
func (c *compiler) checkRequirement(where string, p property.Property) {
	if !slices.Contains(requirementTypes, p.Type) {
		return
	}
	if _, err := c.checkProperty(where, p); err != nil {
		c.Add(finding.NotInstallable, "%s is malformed, so OLM cannot resolve the bundle: %v", where, err)
	}
}

func (b *fbcBundle) check() (err error) {
	if b.own.PackageName != b.Package {
		return fmt.Errorf("its property %s names package %q", property.TypePackage, b.own.PackageName)
	}
	if b.version, err = semver.Parse(b.own.Version); err != nil {
		return fmt.Errorf("its version %q is not strict semver, such as 1.0.0", b.own.Version)
	}
	if b.Image == "" && len(b.objects) == 0 {
		return fmt.Errorf("it has neither an `image` nor properties of type %s", property.TypeBundleObject)
	}
	return nil
}

func (c *compiler) addFBCBundle(b fbcBundle, maker csvMaker) error {
	forOutputs, err := c.blobForOutputs(&b)
	if err != nil {
		return err
	}
	bundle := artifact.Bundle{Name: b.Name, Version: b.own.Version, Release: b.own.Release, Image: b.Image}
	header, encoded, err := headerOf(bundle, b.sent)
	if err != nil {
		return err
	}
	for _, gvk := range header.ProvidedApis {
		bundle.Provides = append(bundle.Provides, property.GVK{Group: gvk.Group, Kind: gvk.Kind, Version: gvk.Version})
	}
	bundle.Provides, bundle.Needs = sortedAPIs(bundle.Provides), needsOf(header, "", "")
	if err := c.spend(len(encoded)); err != nil {
		return err
	}
	if err := c.addFBCManifests(&bundle, b, header, maker); err != nil {
		return err
	}
	blob := artifact.NewContent(forOutputs)
	bundle.Header, bundle.Blob = c.draft.Add(artifact.NewContent(encoded)), new(c.draft.Add(blob))
	// All that is served of the bundle follows from its blob, apart from the package's icon and description, which the package's digest covers.
	written := blob.Sum
	if !bytes.Equal(forOutputs, b.blob.read()) {
		written = sha256.Sum256(b.blob.read())
	}
	digest := sha256.Sum256(append([]byte(fbc.SchemaBundle), written[:]...))
	bundle.Digest, bundle.ContentID = hex.EncodeToString(digest[:]), b.contentID()
	c.draft.Bundles = append(c.draft.Bundles, bundle)
	return nil
}

// addFBCManifests gives the bundle the objects that `opm serve` would send, with the CSV first.
func (c *compiler) addFBCManifests(bundle *artifact.Bundle, b fbcBundle, header *api.Bundle, maker csvMaker) error {
	at := slices.IndexFunc(b.objects, func(o object) bool { return o.kind == csvKind })
	switch {
	case at >= 0:
		objects := slices.Concat(b.objects[at:at+1], b.objects[:at], b.objects[at+1:])
		bundle.Trimmed = c.addObjects(c.describeFromCSV(bundle, b.blob, objects, header))
		bundle.Manifests = c.addObjects(objects)
	case b.Image == "":
		return errors.New("it has no `image`, and no ClusterServiceVersion among its objects")
	case b.metadata != nil:
		csv, err := maker.add(b)
		if err != nil {
			return err
		}
		bundle.Manifests = []artifact.Piece{csv}
		bundle.DisplayName, bundle.Summary = redact.Line(b.metadata.DisplayName), redact.Line(b.metadata.Annotations["description"])
		bundle.Needs.MinKubeVersion, bundle.Needs.OpenShiftVersions = b.metadata.MinKubeVersion, b.metadata.Annotations[openShiftVersions]
		bundle.RefusedByOLMv1 = refusedForDeclarations(b.metadata.InstallModes, b.metadata.APIServiceDefinitions.Owned, header).String()
	case len(b.objects) > 0:
		c.Add(finding.InvalidProperties, "%s has objects but no ClusterServiceVersion, so gRPC leaves them out; OLM takes them from the image", b.blob)
	}
	return nil
}

// describeFromCSV fills in what the CSV, which is the first object, says of the bundle.
// It returns the objects to send in place of an inline bundle's own, if those would not fit in an InstallPlan.
func (c *compiler) describeFromCSV(bundle *artifact.Bundle, blob fbcBlob, objects []object, header *api.Bundle) (trimmed []object) {
	csv, err := readCSV(bundle.Name, objects[0].Data)
	if err != nil {
		c.AddAbout(blob.subject(), finding.NotInstallable, "%s: OLM cannot read its ClusterServiceVersion: %v", blob, err)
		return nil
	}
	objects[0].csv = csv
	bundle.Needs.MinKubeVersion, bundle.Needs.OpenShiftVersions = csv.minKubeVersion, csv.annotations[openShiftVersions]
	bundle.DisplayName, bundle.Summary = redact.Line(csv.displayName), redact.Line(csv.summary)
	bundle.ServiceAccounts = slices.Compact(slices.Sorted(slices.Values(csv.serviceAccounts)))
	bundle.RefusedByOLMv1 = refusedForDeclarations(csv.installModes, csv.ownedServices, header).String()
	if bundle.Image != "" {
		return nil
	}
	return c.fitInstallPlan(objects, header)
}

// addFBCObject takes the olm.bundle.object at that position among the bundle's properties.
func (c *compiler) addFBCObject(b *fbcBundle, position int) error {
	var encoded property.BundleObject
	if err := fbc.Decode(b.Properties[position].Value, &encoded); err != nil {
		return err
	}
	// An older opm let an object name a file in place of its data.
	if len(encoded.Data) == 0 && b.Image != "" {
		c.Add(finding.InvalidProperties, "%s: properties[%d] (%s) has no `data`, so gRPC leaves it out; OLM takes it from the image",
			b.blob, position, property.TypeBundleObject)
		return nil
	}
	o, err := c.readFBCObject(b.blob.file, encoded.Data)
	b.objects = append(b.objects, o)
	return err
}

// readFBCObject leaves JSON as it is, byte for byte.
func (c *compiler) readFBCObject(file string, data []byte) (object, error) {
	o := object{file: file, Content: artifact.NewContent(data)}
	written, isJSON := o.Sum, bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
	if earlier, seen := c.fbcObjects[written]; seen {
		earlier.file = file
		if isJSON {
			earlier.Data = data
		}
		return earlier, nil
	}
	if !isJSON {
		documents, err := c.fbcParser.Parse(o.Data)
		if err != nil {
			return o, err
		} else if len(documents) != 1 {
			return o, errors.New("its `data` must be one manifest, in base64")
		}
		if o.Data, err = manifest.Encode(documents[0].Object); err != nil {
			return o, err
		}
		o.Sum = sha256.Sum256(o.Data)
	}
	var identity struct {
		Kind     string
		Metadata struct{ Name string }
	}
	if err := fbc.Decode(o.Data, &identity); err != nil {
		return o, err
	}
	o.kind, o.name = identity.Kind, identity.Metadata.Name
	// Of JSON only the identity is remembered, since all of a package's manifests may not fit in memory.
	remembered := o
	if isJSON {
		remembered.Data = nil
	}
	c.fbcObjects[written] = remembered
	return o, c.spend(len(remembered.Data) + len(o.kind) + len(o.name))
}
