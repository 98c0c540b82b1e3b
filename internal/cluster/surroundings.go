package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"catalogsync/internal/lists"
	"catalogsync/internal/manifest"
)

// This file has what it takes to foresee an install: more of the cluster, and manifests as if they were applied to it.

// The kinds in Others that bear on an install.
const (
	NamespaceKind      = "Namespace"
	ServiceAccountKind = "ServiceAccount"
	ClusterVersionKind = "ClusterVersion"
	CRDKind            = "CustomResourceDefinition"
)

// Objects returns all that was read.
func (c *Cluster) Objects() []Object {
	return slices.Concat(
		lists.Map(c.Subscriptions, func(s *Subscription) Object { return s.Object }),
		lists.Map(c.Extensions, func(e *Extension) Object { return e.Object }),
		lists.Map(c.CSVs, func(csv *CSV) Object { return csv.Object }),
		lists.Map(c.Plans, func(p *Plan) Object { return p.Object }),
		lists.Map(c.CatalogSources, func(s *CatalogSource) Object { return s.Object }),
		lists.Map(c.ClusterCatalogs, func(catalog *ClusterCatalog) Object { return catalog.Object }),
		c.OperatorGroups, c.Jobs, c.Others)
}

// IsEmpty reports whether there was no object of any kind, and not even an empty list.
func (c *Cluster) IsEmpty() bool { return !c.seen[anyKind] }

// AddObject takes an object that was read elsewhere.
func (c *Cluster) AddObject(o Object) { c.addObject(o) }

// Apply adds a manifest in place of the object of its name. What that has installed stays, but not what OLM said of its old spec.
func (c *Cluster) Apply(o Object) {
	if !o.isOfOLM() {
		c.addObject(o)
		return
	}
	status := manifest.Object{}
	isReplaced := func(old Object) bool {
		if old.Kind != o.Kind || old.Namespace != o.Namespace || old.Name != o.Name {
			return false
		}
		for _, key := range []string{"installedCSV", "currentCSV", "install", "connectionState"} {
			if value := manifest.Field[manifest.Object](old.Manifest, "status")[key]; value != nil {
				status[key] = value
			}
		}
		return true
	}
	c.Subscriptions = slices.DeleteFunc(c.Subscriptions, func(old *Subscription) bool { return isReplaced(old.Object) })
	c.Extensions = slices.DeleteFunc(c.Extensions, func(old *Extension) bool { return isReplaced(old.Object) })
	c.CatalogSources = slices.DeleteFunc(c.CatalogSources, func(old *CatalogSource) bool { return isReplaced(old.Object) })
	c.ClusterCatalogs = slices.DeleteFunc(c.ClusterCatalogs, func(old *ClusterCatalog) bool { return isReplaced(old.Object) })
	c.OperatorGroups = slices.DeleteFunc(c.OperatorGroups, isReplaced)
	o.Manifest = maps.Clone(o.Manifest)
	delete(o.Manifest, "status")
	if len(status) > 0 {
		o.Manifest["status"] = status
	}
	c.addObject(o)
}

// ReadPlatform adds the Namespaces and OpenShift's ClusterVersion, and returns the version of Kubernetes.
// Each is only left unknown if it cannot be read, since few checks need it, and those say so.
func (c *Cluster) ReadPlatform(ctx context.Context) (kubernetes string) {
	c.listed[place{"", NamespaceKind}] = c.List(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", "") == nil
	_ = c.List(ctx, schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "clusterversions"}, "", "")
	var info version.Info
	if reply, err := c.Client.rest.Get().AbsPath("/version").DoRaw(ctx); err != nil || json.Unmarshal(reply, &info) != nil {
		return ""
	}
	return info.GitVersion
}

// ReadCRDs adds them to Others without their schemas, which can take hundreds of megabytes. Listed says whether that worked.
func (c *Cluster) ReadCRDs(ctx context.Context) {
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	err := c.Client.each(ctx, crds, "", "", func(crd manifest.Object) {
		delete(manifest.Field[manifest.Object](crd, "spec"), "versions")
		delete(manifest.Field[manifest.Object](crd, "metadata", "annotations"), corev1.LastAppliedConfigAnnotation)
		c.Add(crd, "")
	})
	c.listed[place{"", CRDKind}] = err == nil
}

// ReadMore lists one of OLM's kinds in a namespace, or with "" in all, if that has not been tried. It keeps the objects that it has.
func (c *Cluster) ReadMore(ctx context.Context, kind, namespace string) {
	if _, wasTried := c.listed[place{namespace, kind}]; wasTried || c.Listed(kind, namespace) {
		return
	}
	more := New(c.Name, Options{})
	more.Client = c.Client
	c.listed[place{namespace, kind}] = more.listKind(ctx, kind, namespace) == nil
	known := lists.Set(c.Objects(), Object.Identity)
	for _, o := range more.Objects() {
		if !known[o.Identity()] {
			c.addObject(o)
		}
	}
}

// ReadServiceAccount adds one to Others if it exists. It reports whether the API server has said either way.
func (c *Cluster) ReadServiceAccount(ctx context.Context, namespace, name string) (isKnown bool) {
	account, err := c.Client.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		c.Add(account.Object, "")
	}
	return err == nil || apierrors.IsNotFound(err)
}

// Identity is what no two objects of one cluster share.
type Identity struct{ Kind, Namespace, Name string }

// Identity returns the object's.
func (o Object) Identity() Identity { return Identity{o.Kind, o.Namespace, o.Name} }

// IsFromCluster reports whether an API server has stored the object. People also write a status into manifests, but never these fields.
func (o Object) IsFromCluster() bool {
	return cmp.Or(manifest.Field[string](o.Manifest, "metadata", "uid"), manifest.Field[string](o.Manifest, "status", "installedCSV"),
		manifest.Field[string](o.Manifest, "status", "install", "bundle", "name")) != ""
}
