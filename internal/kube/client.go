// Package kube is how the daemon reaches the API server: a client, caches that follow watches, and Secrets.
// The packages below it do the work in the cluster, and package reconcile runs them in order.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"catalogsync/config"
	"catalogsync/internal/version"
)

// Each call has its own deadline, because a timeout on the whole client would also cut watches.
const callTimeout = 10 * time.Second

// Client reads and writes objects of any kind. Its errors name the object.
type Client struct {
	dynamic   *dynamic.DynamicClient
	rest      rest.Interface
	namespace string
}

// NewClient reads the in-cluster config or, outside a pod, KUBECONFIG. It sends no request.
func NewClient(cfg config.Kubernetes, log *slog.Logger) (*Client, error) {
	// client-go prints Secrets at klog's level 8. Our debug level reaches only level 4.
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	settings, err := rest.InClusterConfig()
	if err == nil {
		rules.Precedence = nil // With no kubeconfig to read, the loader gives the pod's namespace.
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	if err != nil {
		if settings, err = loader.ClientConfig(); err != nil {
			return nil, fmt.Errorf("kubernetes.enabled needs a pod's ServiceAccount or KUBECONFIG: %w", err)
		}
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("kubernetes.namespace: %w", err)
	}
	if settings.Proxy == nil {
		settings.Proxy = proxyExceptInCluster
	}
	settings.QPS, settings.Burst, settings.UserAgent = 50, 100, "catalogsync/"+version.String()
	api, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(settings))
	if err != nil {
		return nil, err
	}
	return &Client{dynamic.New(api), api, cmp.Or(cfg.Namespace, namespace)}, nil
}

// proxyExceptInCluster keeps a pod's calls to its own API server from the proxy that is meant for registries, which cannot reach that address.
func proxyExceptInCluster(request *http.Request) (*url.URL, error) {
	if request.URL.Hostname() == os.Getenv("KUBERNETES_SERVICE_HOST") {
		return nil, nil
	}
	return proxyFromEnvironment(request)
}

// proxyFromEnvironment is client-go's default.
var proxyFromEnvironment = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)

// Namespace returns the daemon's own namespace.
func (c *Client) Namespace() string { return c.namespace }

// Local names an object in the daemon's own namespace.
func (c *Client) Local(k Kind, name string) Ref { return k.Ref(c.namespace, name) }

// FieldManager is our name in managedFields. It has the namespace in it, so that two installations can be told apart.
func (c *Client) FieldManager() string { return "catalogsync/" + c.namespace }

// Get returns nil for an object that does not exist.
func (c *Client) Get(ctx context.Context, r Ref) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := c.resource(r).Get(ctx, r.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, describe(err, "read", r)
}

// Create returns the object as the API server stored it.
func (c *Client) Create(ctx context.Context, r Ref, body []byte) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object := &Object{}
	err := object.UnmarshalJSON(body)
	if err == nil {
		object, err = c.resource(r).Create(ctx, object, metav1.CreateOptions{FieldManager: c.FieldManager()})
	}
	return object, describe(err, "create", r)
}

// Apply is a server-side apply, which takes the body's fields over from any other manager.
func (c *Client) Apply(ctx context.Context, r Ref, body []byte) error {
	_, err := c.patch(ctx, r, types.ApplyPatchType, body, new(true))
	return err
}

// Merge sends a JSON merge patch, and returns the result. If the body has a resourceVersion, it fails for an object that has changed since.
func (c *Client) Merge(ctx context.Context, r Ref, body []byte) (*Object, error) {
	return c.patch(ctx, r, types.MergePatchType, body, nil)
}

func (c *Client) patch(ctx context.Context, r Ref, patchType types.PatchType, body []byte, force *bool) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	patched, err := c.resource(r).Patch(ctx, r.Name, patchType, body, metav1.PatchOptions{FieldManager: c.FieldManager(), Force: force})
	return patched, describe(err, "write", r)
}

// Delete takes a UID, so that it never deletes a newer object of the same name. An object that is already gone is no error.
func (c *Client) Delete(ctx context.Context, r Ref, uid types.UID) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.resource(r).Delete(ctx, r.Name, *metav1.NewPreconditionDeleteOptions(string(uid)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return describe(err, "delete", r)
}

func (c *Client) resource(r Ref) dynamic.ResourceInterface {
	groupVersion := schema.FromAPIVersionAndKind(r.Kind.APIVersion, r.Kind.Name).GroupVersion()
	return c.dynamic.Resource(groupVersion.WithResource(r.Kind.Plural)).Namespace(r.Namespace)
}

func describe(err error, verb string, r Ref) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, r, err)
}
