package main

import (
	"context"
	"io"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	listers "github.com/operator-framework/operator-lifecycle-manager/pkg/api/client/listers/operators/v1alpha1"
	"github.com/operator-framework/operator-lifecycle-manager/pkg/controller/registry"
	"github.com/operator-framework/operator-lifecycle-manager/pkg/controller/registry/resolver"
	"github.com/operator-framework/operator-lifecycle-manager/pkg/controller/registry/resolver/cache"
	"github.com/operator-framework/operator-registry/pkg/api"
	"github.com/operator-framework/operator-registry/pkg/client"
	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubecache "k8s.io/client-go/tools/cache"
)

var catalogKey = cache.SourceKey{Name: "catalog", Namespace: "olm"}

// loadCatalog has OLM read the entries as it reads a CatalogSource, so that OLM's own code parses each version and skipRange.
func loadCatalog(entries []entry, log *logrus.Logger) (*cache.Snapshot, error) {
	catalogSources := kubecache.NewIndexer(kubecache.MetaNamespaceKeyFunc, kubecache.Indexers{kubecache.NamespaceIndex: kubecache.MetaNamespaceIndexFunc})
	if err := catalogSources.Add(&v1alpha1.CatalogSource{ObjectMeta: metav1.ObjectMeta{Name: catalogKey.Name, Namespace: catalogKey.Namespace}}); err != nil {
		return nil, err
	}
	provider := resolver.SourceProviderFromRegistryClientProvider(&channelClient{unsent: entries}, listers.NewCatalogSourceLister(catalogSources), log)
	return provider.Sources(catalogKey.Namespace)[catalogKey].Snapshot(context.Background())
}

// channelClient answers the two calls with which OLM lists a catalog, for one listing of one channel.
type channelClient struct {
	client.Interface
	unsent []entry
}

func (c *channelClient) ClientsForNamespaces(...string) map[registry.CatalogKey]client.Interface {
	return map[registry.CatalogKey]client.Interface{registry.CatalogKey(catalogKey): c}
}

func (c *channelClient) GetPackage(context.Context, string) (*api.Package, error) {
	return &api.Package{Name: packageName, DefaultChannelName: channelName}, nil
}

func (c *channelClient) ListBundles(context.Context) (*client.BundleIterator, error) {
	return client.NewBundleIterator(c), nil
}

func (c *channelClient) Recv() (*api.Bundle, error) {
	if len(c.unsent) == 0 {
		return nil, io.EOF
	}
	e := c.unsent[0]
	c.unsent = c.unsent[1:]
	return &api.Bundle{
		PackageName: packageName, ChannelName: channelName, CsvName: e.Name, Version: e.Version,
		Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange,
	}, nil
}
