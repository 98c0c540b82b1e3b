package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"catalogsync/internal/compile/bundleformat"
	"catalogsync/internal/compile/convert"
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

// installable are the kinds that OLM's InstallPlans can create.
var installable = []string{
	csvKind, crdKind, "Secret", "ConfigMap", "Service", "ServiceAccount", "Subscription",
	"Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy",
	"PrometheusRule", "ServiceMonitor", "PodDisruptionBudget", "PriorityClass", "VerticalPodAutoscaler",
	"ConsoleYAMLSample", "ConsoleQuickStart", "ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin",
}

// bundleFolders compiles the format with manifests/ and metadata/. Assemble builds its graph.
func (c *compiler) bundleFolders() {
	for _, meta := range c.metadata {
		if meta.annotations == nil {
			continue
		}
		folder := path.Join(path.Dir(path.Dir(meta.file)), "manifests")
		csvs := slices.DeleteFunc(slices.Clone(c.objects), func(o object) bool { return o.csv == nil || path.Dir(o.file) != folder })
		if len(csvs) != 1 {
			c.fail("invalid-bundle", "%s must hold exactly one readable CSV, and holds %d", folder, len(csvs))
			continue
		}
		var declared []property.Property
		for _, other := range c.metadata {
			if path.Dir(other.file) == path.Dir(meta.file) {
				declared = append(declared, other.properties...)
			}
		}
		place := c.placement(meta, csvs[0])
		c.addBundle(place.Package, csvs[0], declared, place)
	}
}

func (c *compiler) placement(meta metadataFile, csv object) *placement {
	var channels []string
	for name := range strings.SplitSeq(meta.annotations[bundleformat.Channels], ",") {
		if name = strings.TrimSpace(name); name != "" && c.countEntries(meta.file, 1) && !slices.Contains(channels, name) {
			c.checkName(meta.file, "the channel name", name)
			channels = append(channels, name)
		}
	}
	place := &placement{
		Package:        meta.annotations[bundleformat.Package],
		DefaultChannel: strings.TrimSpace(meta.annotations[bundleformat.DefaultChannel]),
		Channels:       channels,
		Replaces:       csv.csv.replaces,
		Skips:          csv.csv.skips,
	}
	c.checkName(meta.file, "the package name", place.Package)
	if text := meta.annotations[bundleformat.ChannelEdges]; text != "" {
		if err := json.Unmarshal([]byte(text), &place.ChannelEdges); err != nil {
			c.fail("invalid-bundle", "%s: %s must be a JSON object with the replaces and skips of each channel", meta.file, bundleformat.ChannelEdges)
		}
	}
	if len(place.Channels) == 0 {
		c.fail("invalid-bundle", "%s: %s names no channel", meta.file, bundleformat.Channels)
	}
	if _, err := semver.ParseTolerant(csv.csv.version); err != nil {
		c.fail("invalid-version", "%s: spec.version %q is not a semantic version, so %s has no place in a channel", csv.file, csv.csv.version, csv.name)
	}
	if (Entry{Replaces: place.Replaces, Skips: place.Skips}).Supersedes(csv.name) {
		c.fail("cycle", "%s: %s replaces or skips itself", csv.file, csv.name)
	}
	return place
}

func (c *compiler) addBundle(pkg string, csv object, declared []property.Property, place *placement) *Bundle {
	objects := c.bundleObjects(csv)
	c.checkBundle(objects)
	bundle := &Bundle{
		Name:            csv.name,
		Version:         csv.csv.version,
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
			c.warn("invalid-properties", "%s: the olm.properties annotation is ignored: %v", csv.file, err)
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
		c.fail("invalid-bundle", "%s: %v", csv.file, err)
		return bundle
	}
	bundle.RefusedByOLMv1 = refusedByOLMv1(objects, header)
	if bundle.Image != "" {
		objects = objects[:1]
	}
	c.writeBundle(bundle, encoded, objects, place)
	return bundle
}

func (c *compiler) writeBundle(bundle *Bundle, header []byte, objects []object, place *placement) {
	headerSum := sha256.Sum256(header)
	bundle.header = c.out.put(header, headerSum)
	sums, manifests := headerSum[:], 0
	for _, o := range objects {
		bundle.objects = append(bundle.objects, c.out.put(o.json, o.sum))
		sums, manifests = append(sums, o.sum[:]...), manifests+len(o.json)
	}
	digest := sha256.Sum256(sums)
	bundle.digest = hex.EncodeToString(digest[:])
	c.out.Bundles = append(c.out.Bundles, storedBundle{bundle, bundle.digest, bundle.header, bundle.objects, place})

	csv := objects[0]
	edges := proto.Size(&api.Bundle{Replaces: csv.csv.replaces, Skips: csv.csv.skips})
	if size := bundle.MessageSize(true) + edges + namesAllowance; size > maxMessage {
		c.fail("bundle-too-large", "%s: bundle %s takes %s, and OLM reads no gRPC message past 4 MiB", csv.file, csv.name, limit.Bytes(size))
	} else if manifests > largeBundle && bundle.Image == "" {
		c.warn("large-bundle", "%s: bundle %s takes %s, so its InstallPlan may not fit in etcd (1.5 MiB)", csv.file, csv.name, limit.Bytes(manifests))
	}
}

func (c *compiler) checkBundle(objects []object) {
	csv := objects[0]
	c.checkName(csv.file, "the CSV name", csv.name)
	for _, name := range missingCRDs(objects) {
		c.warn("missing-crd", "%s: %s owns CRD %s, which is not in its folder", csv.file, csv.name, name)
	}
	for _, o := range objects {
		if o.apiVersion == "" {
			c.warn("not-installable", "%s: %s %s has no apiVersion, so its InstallPlan will fail", o.file, o.kind, o.name)
		}
		if !slices.Contains(installable, o.kind) {
			c.warn("not-installable", "%s: OLM cannot create a %s, so the InstallPlan will fail", o.file, o.kind)
		}
		if o.kind == "ServiceAccount" && slices.Contains(csv.csv.serviceAccounts, o.name) {
			c.warn("duplicate-service-account", "%s: OLM already creates ServiceAccount %s from the permissions of %s; a second copy can stall upgrades, so remove the file", o.file, o.name, csv.name)
		}
		if key := o.name + strings.Join(o.loosened, ""); len(o.loosened) > 0 && !c.loosenedCRDs[key] {
			c.loosenedCRDs[key] = true
			c.warn("crd-loosened", "%s: to serve CRD %s as v1, its validation was loosened at %s", o.file, o.name, some(o.loosened))
		}
		c.checkAPIVersion(o.file, o.kind, o.apiVersion)
	}
	for _, gvk := range csv.csv.nativeAPIs {
		c.checkAPIVersion(csv.file, "its nativeAPIs entry "+gvk.Kind, gvk.Group+"/"+gvk.Version)
	}
}

// checkAPIVersion is silent without conversion, which is turned off for clusters that still have the old APIs.
func (c *compiler) checkAPIVersion(file, what, apiVersion string) {
	if release := convert.RemovedIn(apiVersion); release != "" && c.options.ConvertCRDs {
		c.warn("removed-api", "%s: %s needs %s, which Kubernetes %s removed", file, what, apiVersion, release)
	}
}

func missingCRDs(objects []object) []string {
	return slices.DeleteFunc(slices.Clone(objects[0].csv.ownedCRDs), func(name string) bool {
		return slices.ContainsFunc(objects, func(o object) bool { return o.kind == crdKind && o.name == name })
	})
}

func refusedByOLMv1(objects []object, header *api.Bundle) string {
	var reasons []string
	refuse := func(refused bool, reason string) {
		if refused {
			reasons = append(reasons, reason)
		}
	}
	csv := objects[0].csv
	refuse(!csv.allNamespaces, "it has no AllNamespaces install mode")
	refuse(len(csv.ownedServices) > 0, "it owns APIServices")
	refuse(len(header.Dependencies) > 0 || slices.ContainsFunc(header.Properties, func(p *api.Property) bool { return p.Type == property.TypeConstraint }), "it has dependencies")
	refuse(len(missingCRDs(objects)) > 0, "an owned CRD is missing")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return !slices.Contains(installable, o.kind) }), "it holds an unsupported kind")
	refuse(slices.ContainsFunc(objects, func(o object) bool { return convert.RemovedIn(o.apiVersion) != "" }), "it uses a removed API")
	return strings.Join(reasons, ", and ")
}
