package compile

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/lists"
)

// OLM writes all of an inline bundle into one InstallPlan's status, which the API server stores as JSON.
const (
	// etcd takes no larger request unless it is told to. The API server's own limit, 3 MiB, comes later.
	maxInstallPlan = 1536 << 10
	// The plan also holds its metadata and conditions, and the defaults that OLM writes into the CSV.
	planReserve = 64 << 10
	// Each manifest is a step, which names its object, its CSV and its catalog.
	stepOverhead = 384
	// OLM makes a ServiceAccount, a role and a binding for each entry of a CSV's permissions.
	permissionOverhead = 3 * (stepOverhead + 640)
)

// planSize estimates the InstallPlan that OLM makes for a bundle alone.
func planSize(objects []object, header *api.Bundle) int {
	size := planReserve + objects[0].csv.permissionsSize
	size += lists.Sum(objects, func(o object) int { return stepOverhead + escapedSize(o.Data) })
	// The properties go into an annotation of the CSV, where they are escaped once more.
	return size + 2*propertiesSize(header)
}

// propertiesSize is about the length of the annotation in which OLM records the properties. It lists each dependency again.
func propertiesSize(header *api.Bundle) int {
	const entryOverhead = len(`{"type":"","value":},`)
	size := lists.Sum(header.Properties, func(p *api.Property) int { return entryOverhead + len(p.Type) + len(p.Value) })
	return size + lists.Sum(header.Dependencies, func(d *api.Dependency) int { return entryOverhead + len(d.Type) + len(d.Value) })
}

// escapedSize is the length of a manifest as a JSON string. OLM first encodes it again, which turns <, > and & into \u escapes.
func escapedSize(manifest []byte) int {
	count := func(b byte) int { return bytes.Count(manifest, []byte{b}) }
	return len(manifest) + count('"') + count('\\') + (len(`\\u003c`)-1)*(count('<')+count('>')+count('&'))
}

// fitInstallPlan returns the objects to send in place of an inline bundle's own, or nil if those fit or cannot be made smaller.
func (c *compiler) fitInstallPlan(objects []object, header *api.Bundle) []object {
	csv, whole := objects[0], planSize(objects, header)
	if whole <= maxInstallPlan {
		return nil
	}
	trimmed := slices.Clone(objects)
	for i, o := range objects {
		if o.kind != crdKind {
			continue
		}
		var err error
		if trimmed[i].Content, err = o.withoutDescriptions(); err != nil {
			c.AddAt(o.file, finding.InternalError, "%v", err)
			return nil
		}
	}
	size := planSize(trimmed, header)
	if size <= maxInstallPlan {
		c.AddAt(csv.file, finding.LargeBundle,
			"the InstallPlan of %s would take %s, and etcd stops at 1.5 MiB, so OLM gets its CRDs without their descriptions; served by image, it keeps them",
			csv.name, limit.Bytes(whole))
	} else {
		c.AddAt(csv.file, finding.LargeBundle,
			"the InstallPlan of %s takes %s even without its CRDs' descriptions, and etcd stops at 1.5 MiB, so it must be served by image",
			csv.name, limit.Bytes(size))
	}
	if size == whole {
		return nil
	}
	return trimmed
}

// checkMessage refuses a bundle that OLM could not read in one of its channels.
func (c *compiler) checkMessage(pkg string, bundle artifact.Bundle, csv object) {
	// A channel that is not known yet takes no more than the allowance.
	size := func(channel string, edges bundleformat.Edges) int {
		return bundle.SentSize(pkg, channel, edges, bundle.Image == "") + artifact.JoinAllowance
	}
	if own := size("", csv.csv.edges); own > artifact.MaxMessage {
		remedy := ""
		if bundle.Image == "" && len(bundle.Manifests) > 1 {
			remedy = "; it must be served by image"
		}
		c.AddAt(csv.file, finding.BundleTooLarge, "bundle %s takes %s, and OLM reads no gRPC message past 4 MiB%s", csv.name, limit.Bytes(own), remedy)
		return
	}
	if bundle.Placement == nil {
		return
	}
	for _, channel := range slices.Sorted(maps.Keys(bundle.Placement.ChannelEdges)) {
		if sent := size(channel, bundle.Placement.ChannelEdges[channel]); sent > artifact.MaxMessage {
			c.Add(finding.BundleTooLarge, "%s: with the edges that %s gives it in channel %q, bundle %s takes %s, and OLM reads no gRPC message past 4 MiB",
				path.Join(metadataFolderOf(csv), "annotations.yaml"), bundleformat.ChannelEdges, channel, csv.name, limit.Bytes(sent))
		}
	}
}
