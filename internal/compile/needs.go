package compile

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/property"
	"github.com/operator-framework/operator-registry/pkg/api"

	"catalogsync/internal/artifact"
	"catalogsync/internal/bundleformat"
)

// openShiftVersions belongs in annotations.yaml. Some authors put it in the CSV, which is all that a file-based catalog has.
const openShiftVersions = "com.redhat.openshift.versions"

func needsOf(header *api.Bundle, minKubeVersion, openShiftRange string) artifact.Needs {
	needs := artifact.Needs{MinKubeVersion: minKubeVersion, OpenShiftVersions: openShiftRange}
	for _, p := range header.Properties {
		if slices.Contains(requirementTypes, p.Type) {
			needs.Requirements = append(needs.Requirements, property.Property{Type: p.Type, Value: json.RawMessage(p.Value)})
		} else if p.Type == bundleformat.MaxOpenShiftVersion {
			// It may be text or a number, whose digits must stay as they are.
			needs.MaxOpenShiftVersion = strings.Trim(p.Value, `"`)
		}
	}
	return needs
}
