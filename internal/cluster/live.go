package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"catalogsync/internal/manifest"
)

// An InstallPlan can hold over a megabyte of manifests.
const pageSize = 50

// ErrNoCluster means that there is no kubeconfig, and that this is no pod.
var ErrNoCluster = errors.New("there is no cluster to read: set KUBECONFIG or --kubeconfig, or give a dump with --cluster NAME=FILE")

// Client is dynamic, because a typed one fails a whole list for one malformed item.
type Client struct {
	dynamic.Interface
	// Context is the name of its context in the kubeconfig. It is empty for a pod's own account.
	Context string
	rest    rest.Interface
}

// Connect uses a context of a kubeconfig file. With "" for either it takes whichever kubectl would, or else the pod's own account.
func Connect(kubeconfig, context string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	loaded, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	if context == "" {
		context = loaded.CurrentContext
	} else if loaded.Contexts[context] == nil {
		return nil, errors.New("the kubeconfig has no such context; for a dump, write NAME=FILE")
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 50, 100
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, err
	}
	return &Client{dynamic.New(client), context, client}, nil
}

// lacks reports whether a list failed because the cluster has no such API. An account without rights is refused before it is told so.
func (c *Client) lacks(ctx context.Context, kind string, err error) bool {
	if apierrors.IsForbidden(err) {
		err = c.rest.Get().AbsPath("/apis", Resource(kind).GroupVersion().String()).Do(ctx).Error()
	}
	return apierrors.IsNotFound(err)
}

// ReadLive reads from an API server. It fails if it cannot list the Subscriptions, or finds neither OLM. Other failures are in Skipped.
func ReadLive(ctx context.Context, name string, client *Client, options Options) (*Cluster, error) {
	c := New(name, options)
	c.Client = client
	// CSVs are read first, so that the Subscriptions are never too old to name one.
	csvsErr := c.List(ctx, Resource(CSVKind), options.Namespace, NotCopied)
	err := c.listKind(ctx, SubscriptionKind, options.Namespace)
	hasV0 := !client.lacks(ctx, SubscriptionKind, err)
	if hasV0 && err != nil {
		return nil, fmt.Errorf("list Subscriptions: %w", err)
	}
	if hasV1 := c.readV1(ctx); !hasV0 && !hasV1 {
		return nil, fmt.Errorf("list Subscriptions: %w; is OLM installed?", err)
	}
	if err := c.checkNamespace(ctx); err != nil {
		return nil, err
	}
	if hasV0 {
		c.skipIf(csvsErr, CSVKind, "CSVs that no Subscription owns")
		c.readV0(ctx)
	}
	return c, context.Cause(ctx)
}

func (c *Cluster) readV1(ctx context.Context) (isInstalled bool) {
	err := c.listKind(ctx, ExtensionKind, "")
	if c.Client.lacks(ctx, ExtensionKind, err) {
		return false
	}
	c.skipIf(err, ExtensionKind, "ClusterExtensions")
	if len(c.Extensions) == 0 {
		return true
	}
	if err := c.listKind(ctx, ClusterCatalogKind, ""); !apierrors.IsNotFound(err) {
		c.skipIf(err, ClusterCatalogKind, "ClusterCatalogs")
	}
	return true
}

// checkNamespace is needed because a list in a namespace that does not exist is merely empty, so a mistyped name would pass for a healthy one.
func (c *Cluster) checkNamespace(ctx context.Context) error {
	namespace := c.options.Namespace
	if namespace == "" || len(c.Subscriptions)+len(c.Extensions) > 0 {
		return nil
	}
	_, err := c.Client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no namespace %q", namespace)
	}
	c.skipIf(err, "Namespace", "whether namespace "+namespace+" exists")
	return nil
}

func (c *Cluster) readV0(ctx context.Context) {
	namespace := c.options.Namespace
	if c.options.Plans || c.options.Surroundings {
		c.skipIf(c.listKind(ctx, PlanKind, namespace), PlanKind, "the check of InstallPlans")
	}
	err := c.addNamedCSVs(ctx)
	c.listed[place{namespace, CSVKind}] = err == nil
	c.skipIf(err, CSVKind, "installed CSVs, which may have failed or be gone; their versions are taken from the catalog or their names")
	if !c.options.Surroundings {
		c.skipIf(c.listKind(ctx, CatalogSourceKind, ""), CatalogSourceKind, "the images of CatalogSources")
		return
	}
	c.skipIf(c.listKind(ctx, OperatorGroupKind, namespace), OperatorGroupKind, "the check of OperatorGroups")
	seen, named := map[string]bool{}, map[string]bool{}
	for _, s := range c.Subscriptions {
		seen[s.Namespace] = true
		if len(validation.IsDNS1123Label(s.Spec.SourceNamespace)) == 0 {
			seen[s.Spec.SourceNamespace], named[s.Spec.SourceNamespace] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		c.skipIf(c.listKind(ctx, CatalogSourceKind, name), CatalogSourceKind, "the CatalogSources in "+name)
		if named[name] {
			c.skipIf(c.listKind(ctx, JobKind, name), JobKind, "the unpack Jobs in "+name)
		}
	}
}

// addNamedCSVs gets those that Subscriptions name and the list lacked. They may be newer than the list, or the account may not list any.
func (c *Cluster) addNamedCSVs(ctx context.Context) error {
	for _, s := range c.Subscriptions {
		for _, name := range []string{s.Status.InstalledCSV, s.Status.CurrentCSV} {
			if s.Status.InstalledCSV == "" || name == "" || c.CSV(s.Namespace, name) != nil {
				continue
			}
			csv, err := c.Client.Resource(Resource(CSVKind)).Namespace(s.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				c.Add(csv.Object, "")
			} else if !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) skipIf(err error, kind, what string) {
	if err != nil {
		c.Skipped = append(c.Skipped, Skipped{kind, what, err})
	}
}

// Failure returns the first read that went wrong. What the account may not read is no failure.
func (c *Cluster) Failure() error {
	for _, skipped := range c.Skipped {
		if !apierrors.IsForbidden(skipped.Err) {
			return skipped.Err
		}
	}
	return nil
}

func (c *Cluster) listKind(ctx context.Context, kind, namespace string) error {
	err := c.List(ctx, Resource(kind), namespace, "")
	c.listed[place{namespace, kind}] = err == nil
	return err
}

// List adds the objects of a resource that match a label selector, in a namespace or with "" in all. The cluster must have a Client.
func (c *Cluster) List(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) error {
	return c.Client.each(ctx, resource, namespace, selector, func(o manifest.Object) { c.Add(o, "") })
}

func (c *Client) each(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string, visit func(manifest.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 1
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		visit(item.(*unstructured.Unstructured).Object)
		return nil
	})
}
