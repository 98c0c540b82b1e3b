package compile

import (
	"bytes"
	"cmp"
	"encoding/base64"

	"github.com/operator-framework/api/pkg/lib/version"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
)

// csvMaker makes a CSV from a bundle's olm.csv.metadata, as `opm serve` does. OLM's packageserver shows nothing of a package without one.
type csvMaker struct {
	*compiler
	pkg fbc.Package
	// icon is the package's, in base64. Every CSV has it, and it is often most of one, so they share it.
	icon artifact.Content
}

func (c *compiler) newCSVMaker(pkg fbc.Package) csvMaker {
	maker := csvMaker{compiler: c, pkg: pkg}
	if pkg.Icon != nil {
		maker.icon = artifact.NewContent(base64.StdEncoding.AppendEncode(nil, pkg.Icon.Data))
	}
	return maker
}

func (m csvMaker) add(b fbcBundle) (artifact.Piece, error) {
	from := b.metadata
	csv := v1alpha1.ClusterServiceVersion{Spec: v1alpha1.ClusterServiceVersionSpec{
		InstallStrategy: v1alpha1.NamedInstallStrategy{StrategyName: v1alpha1.InstallStrategyNameDeployment},
		Version:         version.OperatorVersion{Version: b.version}, RelatedImages: b.RelatedImages,
		DisplayName: from.DisplayName, Description: cmp.Or(from.Description, m.pkg.Description), Keywords: from.Keywords,
		Provider: from.Provider, Maintainers: from.Maintainers, Links: from.Links, Maturity: from.Maturity,
		CustomResourceDefinitions: from.CustomResourceDefinitions, APIServiceDefinitions: from.APIServiceDefinitions,
		NativeAPIs: from.NativeAPIs, MinKubeVersion: from.MinKubeVersion, InstallModes: from.InstallModes,
	}}
	csv.APIVersion, csv.Kind = v1alpha1.ClusterServiceVersionAPIVersion, csvKind
	csv.Name, csv.Annotations, csv.Labels = b.Name, from.Annotations, from.Labels
	if m.pkg.Icon != nil {
		csv.Spec.Icon = []v1alpha1.Icon{{MediaType: m.pkg.Icon.MediaType}}
	}
	encoded, err := fbc.Encode(csv)
	if err != nil {
		return artifact.Piece{}, err
	}
	// Each CSV may repeat the package's description, so a small package can make a huge one.
	if err := m.spend(len(encoded) - len(b.blob.read())); err != nil {
		return artifact.Piece{}, err
	}
	if len(m.icon.Data) == 0 {
		return m.draft.Add(artifact.NewContent(encoded)), nil
	}
	// Text has its quotes escaped, and no later field holds JSON of the author's, so the last match is the icon.
	opening := []byte(`"icon":[{"base64data":"`)
	at := bytes.LastIndex(encoded, opening) + len(opening)
	return m.draft.AddJoined(artifact.NewContent(encoded[:at]), m.icon, artifact.NewContent(encoded[at:])), nil
}
