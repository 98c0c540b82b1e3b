// Package kube announces catalogs to a cluster, and takes marketplace's objects from it.
// It uses the dynamic client alone, since the typed ones link every API of Kubernetes into the binary.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"catalogsync/config"
	"catalogsync/internal/version"
)

// Each call has its own deadline, since the client's timeout would also cut watches.
const callTimeout = 10 * time.Second

type object = unstructured.Unstructured

// kind is a type of object, with its name in URLs.
type kind struct{ apiVersion, name, plural string }

var (
	serviceKind             = kind{"v1", "Service", "services"}
	secretKind              = kind{"v1", "Secret", "secrets"}
	eventKind               = kind{"v1", "Event", "events"}
	leaseKind               = kind{"coordination.k8s.io/v1", "Lease", "leases"}
	catalogSourceKind       = kind{"operators.coreos.com/v1alpha1", "CatalogSource", "catalogsources"}
	operatorSourceKind      = kind{"operators.coreos.com/v1", "OperatorSource", "operatorsources"}
	catalogSourceConfigKind = kind{"operators.coreos.com/v2", "CatalogSourceConfig", "catalogsourceconfigs"}
)

func (k kind) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.apiVersion, Kind: k.name}
}

// ref names an object.
type ref struct {
	kind            kind
	namespace, name string
}

func (r ref) String() string { return r.kind.name + " " + r.namespace + "/" + r.name }

func (r ref) failed(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, r, err)
}

type client struct {
	dynamic *dynamic.DynamicClient
	// namespace is the daemon's own.
	namespace string
}

// connect reads the in-cluster config, else KUBECONFIG. It sends nothing.
func connect(cfg config.Kubernetes, log *slog.Logger) (*client, error) {
	// slog's debug level is klog's 4, well short of the 8 at which Secrets would be printed.
	klog.SetSlogLogger(log)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	settings, err := rest.InClusterConfig()
	if err == nil {
		rules.Precedence = nil // The namespace is then the pod's.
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
	settings.QPS, settings.Burst, settings.UserAgent = 50, 100, "catalogsync/"+version.String()
	api, err := dynamic.NewForConfig(settings)
	return &client{api, cmp.Or(cfg.Namespace, namespace)}, err
}

func (c *client) own(k kind, name string) ref { return ref{k, c.namespace, name} }

func (c *client) resource(k kind, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(schema.FromAPIVersionAndKind(k.apiVersion, k.name).GroupVersion().WithResource(k.plural)).Namespace(namespace)
}

// manager is our name in managedFields. Daemons in two namespaces have two.
func (c *client) manager() string { return "catalogsync/" + c.namespace }

// get returns nil for an object that does not exist.
func (c *client) get(ctx context.Context, r ref) (*object, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := c.resource(r.kind, r.namespace).Get(ctx, r.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return found, r.failed("read", err)
}

func (c *client) create(ctx context.Context, r ref, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var created object
	err := created.UnmarshalJSON(body)
	if err == nil {
		_, err = c.resource(r.kind, r.namespace).Create(ctx, &created, metav1.CreateOptions{FieldManager: c.manager()})
	}
	return r.failed("create", err)
}

// apply is server-side apply, which takes the fields from any other manager.
func (c *client) apply(ctx context.Context, r ref, body []byte) error {
	return c.patch(ctx, r, types.ApplyPatchType, body, new(true))
}

// merge is a JSON merge patch. With a resourceVersion in the body, it fails if the object has changed.
func (c *client) merge(ctx context.Context, r ref, body []byte) error {
	return c.patch(ctx, r, types.MergePatchType, body, nil)
}

func (c *client) patch(ctx context.Context, r ref, patchType types.PatchType, body []byte, force *bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.resource(r.kind, r.namespace).Patch(ctx, r.name, patchType, body, metav1.PatchOptions{FieldManager: c.manager(), Force: force})
	return r.failed("write", err)
}

// delete spares an object that has taken the name since the caller looked.
func (c *client) delete(ctx context.Context, r ref, uid types.UID) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.resource(r.kind, r.namespace).Delete(ctx, r.name, *metav1.NewPreconditionDeleteOptions(string(uid)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return r.failed("delete", err)
}

// manifest is an object, or a patch, as we send it.
type manifest[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec     Spec              `json:"spec,omitzero"`
}

func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only our own structs, and what came from JSON, get here.
	}
	return data
}

// decode reads the spec or the status of an object, which may be nil.
func decode[T any](o *object, field string) (value T, err error) {
	if o != nil {
		err = json.Unmarshal(encode(o.Object[field]), &value)
	}
	return value, err
}
