package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/archive"
	"catalogsync/internal/bundleformat"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/fbc"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
)

// imageRegistry returns an empty registry that keeps its images in memory.
func imageRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

// backup is the vendor's operator. Its last version asks for rights that the others lack.
func backup() sample.Operator {
	operator := sample.New("backup", "1.0.0", "1.0.1", "1.1.0", "1.2.0")
	operator.DisplayName, operator.Summary = "Backup", "Takes scheduled snapshots of volumes, and restores them."
	operator.Versions[3].Reads = []string{"secrets"}
	return operator
}

// pushVendorIndex fills a registry with an index of backup, and with every image that the index names.
// It returns the digest of the first bundle, by which the config approves it.
func pushVendorIndex(ctx context.Context, host string) (string, error) {
	transport := httpclient.New(httpclient.Options{Timeout: time.Minute})
	defer transport.Close()
	client, err := ociclient.Connect(ctx, ociclient.Options{Endpoint: host, Insecure: true, Push: true, Transport: transport, Limits: limit.Default()})
	if err != nil {
		return "", err
	}
	push := func(repository, tag string, labels map[string]string, files ...archive.File) (string, error) {
		image, err := ociclient.NewImage(files, labels)
		if err != nil {
			return "", err
		}
		return image.Digest(), client.Push(ctx, repository, tag, image)
	}

	operator := backup()
	channel := fbc.Channel{Schema: fbc.SchemaChannel, Name: "stable", Package: operator.Name}
	var bundles []fbc.Bundle
	var digests []string
	for _, version := range operator.Versions {
		tag := "v" + version.Version
		digest, err := push("vendor/backup", tag, nil, archive.File{Path: "version", Data: []byte(tag)})
		if err != nil {
			return "", err
		}
		version.Image = client.Reference("vendor/backup", digest)
		digest, err = push("vendor/backup-bundle", tag, map[string]string{bundleformat.Package: operator.Name}, operator.Bundle(version, channel.Name)...)
		if err != nil {
			return "", err
		}
		digests = append(digests, digest)
		bundles = append(bundles, bundleOf(operator, version, client.Reference("vendor/backup-bundle", digest)))
		channel.Entries = append(channel.Entries, fbc.Entry{Name: operator.CSV(version.Version), Edges: bundleformat.Edges{Replaces: operator.CSV(version.Replaces)}})
	}

	blobs := []any{fbc.Package{Schema: fbc.SchemaPackage, Name: operator.Name, DefaultChannel: channel.Name}, channel}
	for _, bundle := range bundles {
		blobs = append(blobs, bundle)
	}
	var files []archive.File
	for i, blob := range blobs {
		data, err := json.Marshal(blob)
		if err != nil {
			return "", err
		}
		files = append(files, archive.File{Path: fmt.Sprintf("configs/backup/%d.json", i), Data: data})
	}
	_, err = push("vendor/index", "latest", map[string]string{fbc.ConfigsLabel: "/configs"}, files...)
	return digests[0], err
}

// bundleOf describes a version as an index does, with no manifests. So a review must fetch its image.
func bundleOf(operator sample.Operator, version sample.Version, image string) fbc.Bundle {
	csv := v1alpha1.ClusterServiceVersion{Spec: v1alpha1.ClusterServiceVersionSpec{
		DisplayName:  operator.DisplayName,
		Description:  operator.Summary,
		Provider:     v1alpha1.AppLink{Name: "catalogsync samples"},
		InstallModes: []v1alpha1.InstallMode{{Type: v1alpha1.InstallModeTypeAllNamespaces, Supported: true}},
	}}
	return fbc.Bundle{
		Schema: fbc.SchemaBundle, Name: operator.CSV(version.Version), Package: operator.Name, Image: image,
		Properties:    []property.Property{property.MustBuildPackage(operator.Name, version.Version), property.MustBuildCSVMetadata(csv)},
		RelatedImages: []v1alpha1.RelatedImage{{Name: "operator", Image: version.Image}},
	}
}
