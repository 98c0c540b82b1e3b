package compile

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/artifact"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/redact"
)

const (
	// One message past gRPC's default ends OLM's ListBundles, and with it the whole catalog.
	maxMessage = 4 << 20
	// The package's and channel's names, which the server adds, take no more than this.
	namesAllowance = 1 << 10
	// An InstallPlan holds the manifests, escaped, and etcd stops at 1.5 MiB.
	largeBundle = 1 << 20
)

func (c *compiler) addBundle(pkg string, csv object, declared []property.Property, place *artifact.Placement) {
	objects := c.bundleObjects(csv)
	c.checkBundle(objects)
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
		bundle.Provides = slices.Concat(bundle.Provides, o.provides)
		if o.kind == "ServiceAccount" {
			bundle.ServiceAccounts = slices.Concat(bundle.ServiceAccounts, []string{o.name})
		}
	}
	bundle.Provides = sortedAPIs(bundle.Provides)
	bundle.ServiceAccounts = slices.Compact(slices.Sorted(slices.Values(bundle.ServiceAccounts)))
	if csv.csv.properties != "" {
		annotated, err := parseProperties([]byte(csv.csv.properties))
		if err != nil {
			c.Add(finding.InvalidProperties, "%s: the olm.properties annotation is ignored: %v", csv.file, err)
		}
		declared = slices.Concat(declared, annotated)
	}
	// OLM would pull the image as it is, so a bundle that needed conversion goes inline.
	if place != nil && !slices.ContainsFunc(objects, func(o object) bool { return o.converted }) {
		bundle.Image = c.options.Image
	}

	header, err := bundleHeader(pkg, bundle, csv.csv.requires, declared)
	var encoded []byte
	if err == nil {
		encoded, err = proto.MarshalOptions{Deterministic: true}.Marshal(header)
	}
	if err != nil {
		c.Add(finding.InvalidBundle, "%s: %v", csv.file, err)
		return
	}
	bundle.RefusedByOLMv1 = refusedByOLMv1(objects, header)
	if bundle.Image != "" {
		objects = objects[:1]
	}
	c.writeBundle(bundle, encoded, objects)
}

func (c *compiler) writeBundle(bundle artifact.Bundle, header []byte, objects []object) {
	headerSum := sha256.Sum256(header)
	bundle.Header = c.draft.Add(artifact.Content{Data: header, Sum: headerSum})
	sums, manifests := headerSum[:], 0
	for _, o := range objects {
		bundle.Manifests = append(bundle.Manifests, c.draft.Add(artifact.Content{Data: o.json, Sum: o.sum}))
		sums, manifests = append(sums, o.sum[:]...), manifests+len(o.json)
	}
	digest := sha256.Sum256(sums)
	bundle.Digest = hex.EncodeToString(digest[:])
	c.draft.Bundles = append(c.draft.Bundles, bundle)

	csv := objects[0]
	edges := proto.Size(&api.Bundle{Replaces: csv.csv.replaces, Skips: csv.csv.skips})
	if size := bundle.Size(true) + edges + namesAllowance; size > maxMessage {
		c.Add(finding.BundleTooLarge, "%s: bundle %s takes %s, and OLM reads no gRPC message past 4 MiB", csv.file, csv.name, limit.Bytes(size))
	} else if manifests > largeBundle && bundle.Image == "" {
		c.Add(finding.LargeBundle, "%s: bundle %s takes %s, so its InstallPlan may not fit in etcd (1.5 MiB)", csv.file, csv.name, limit.Bytes(manifests))
	}
}
