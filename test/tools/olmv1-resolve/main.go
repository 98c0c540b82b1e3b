// Command olmv1-resolve runs OLM v1's resolver as operator-controller sets it up.
//
// It takes a file with the JSON of `kubectl get clustercatalogs,clusterextensions`, and a folder that has each catalog's content under its name.
// It prints, by extension, the name of the bundle or else "error: " and the resolver's words.
package main

import (
	"context"
	"encoding/json"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/operator-framework/operator-controller/api/v1"
	catalogclient "github.com/operator-framework/operator-controller/internal/operator-controller/catalogmetadata/client"
	"github.com/operator-framework/operator-controller/internal/operator-controller/resolve"
)

// folders stands in for the cache of what catalogd serves.
type folders struct {
	catalogclient.Cache
	root string
}

func (f folders) Get(catalog, _ string) (fs.FS, error) {
	return os.DirFS(filepath.Join(f.root, catalog)), nil
}

func main() {
	var dump unstructured.UnstructuredList
	data, err := os.ReadFile(os.Args[1])
	check(err)
	check(json.Unmarshal(data, &dump))
	listCatalogs := func(_ context.Context, options ...client.ListOption) (selected []ocv1.ClusterCatalog, _ error) {
		selector := new(client.ListOptions).ApplyOptions(options).LabelSelector
		for _, catalog := range itemsOf[ocv1.ClusterCatalog](dump, "ClusterCatalog") {
			if selector.Matches(labels.Set(catalog.Labels)) {
				selected = append(selected, catalog)
			}
		}
		return selected, nil
	}
	resolver := resolve.CatalogResolver{
		WalkCatalogsFunc: resolve.CatalogWalker(listCatalogs, catalogclient.New(folders{root: os.Args[2]}, nil).GetPackage),
		Validations:      []resolve.ValidationFunc{resolve.NoDependencyValidation},
	}
	outcomes := map[string]string{}
	for _, extension := range itemsOf[ocv1.ClusterExtension](dump, "ClusterExtension") {
		var installed *ocv1.BundleMetadata
		if extension.Status.Install != nil {
			installed = &extension.Status.Install.Bundle
		}
		bundle, _, _, err := resolver.Resolve(context.Background(), &extension, installed)
		outcomes[extension.Name] = outcome(bundle, err)
	}
	check(json.NewEncoder(os.Stdout).Encode(outcomes))
}

func outcome(bundle *declcfg.Bundle, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return bundle.Name
}

func itemsOf[T any](dump unstructured.UnstructuredList, kind string) (items []T) {
	for _, each := range dump.Items {
		if each.GetKind() == kind {
			var item T
			check(runtime.DefaultUnstructuredConverter.FromUnstructured(each.Object, &item))
			items = append(items, item)
		}
	}
	return items
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
