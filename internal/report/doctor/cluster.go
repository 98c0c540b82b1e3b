package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
)

// An InstallPlan can hold over a megabyte of manifests.
const pageSize = 50

// Connect uses the kubeconfig file, or with "" whichever kubectl would, or else the pod's own account.
// The client is dynamic because a typed one fails a whole list for one malformed item.
func Connect(kubeconfig string) (dynamic.Interface, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS, config.Burst = time.Minute, 50, 100
	return dynamic.NewForConfig(config)
}

var errNoCluster = errors.New("there is no cluster to read: set KUBECONFIG or --kubeconfig, or give files with -f")

// ReadCluster reads a namespace, or with "" all of them. Only the Subscriptions are indispensable.
func ReadCluster(ctx context.Context, client dynamic.Interface, namespace string) (*Objects, error) {
	resource := func(name, namespace string) dynamic.ResourceInterface {
		return client.Resource(v1alpha1.SchemeGroupVersion.WithResource(name)).Namespace(namespace)
	}
	objects := newObjects()
	// read reports whether a list could be read. If not, it notes what is skipped.
	read := func(from dynamic.ResourceInterface, labels, skipped string) bool {
		err := objects.addAll(ctx, from, labels)
		objects.skipIf(err, skipped)
		return err == nil
	}
	// CSVs are read first, so that the Subscriptions are never too old to name one. OLM copies each into every namespace that its operator watches.
	read(resource("clusterserviceversions", namespace), "!"+v1alpha1.CopiedLabelKey, "CSVs that no Subscription owns")
	if err := objects.addAll(ctx, resource("subscriptions", namespace), ""); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list Subscriptions: %w; is OLM installed?", err)
	} else if err != nil {
		return nil, fmt.Errorf("list Subscriptions: %w", err)
	}
	// A list in a namespace that does not exist is merely empty, so a mistyped name would pass for a healthy one.
	if namespace != "" && len(objects.subscriptions) == 0 {
		_, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, namespace, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("the cluster has no namespace %q", namespace)
		}
		objects.skipIf(err, "whether namespace "+namespace+" exists")
	}
	read(resource("installplans", namespace), "", "the check of InstallPlans")
	err := objects.addNamedCSVs(ctx, client)
	hasCSVs := err == nil
	objects.skipIf(err, "installed CSVs, which may have failed or be gone; their versions are taken from the catalog or their names")
	groups := client.Resource(schema.GroupVersionResource{Group: v1alpha1.GroupName, Version: "v1", Resource: "operatorgroups"}).Namespace(namespace)
	hasGroups := read(groups, "", "the check of OperatorGroups")

	seen, named := map[string]bool{}, map[string]bool{}
	for _, s := range objects.subscriptions {
		objects.listed[listing{v1alpha1.ClusterServiceVersionKind, s.namespace}] = hasCSVs
		objects.listed[listing{operatorGroupKind, s.namespace}] = hasGroups
		seen[s.namespace] = true
		if len(validation.IsDNS1123Label(s.spec.SourceNamespace)) == 0 {
			seen[s.spec.SourceNamespace], named[s.spec.SourceNamespace] = true, true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		objects.listed[listing{v1alpha1.CatalogSourceKind, name}] = read(resource("catalogsources", name), "", "the CatalogSources in "+name)
		if named[name] {
			read(client.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(name), "", "the unpack Jobs in "+name)
		}
	}
	return objects, ctx.Err()
}

// skipIf notes what an error keeps from being checked.
func (o *Objects) skipIf(err error, what string) {
	if err != nil {
		o.skipped = append(o.skipped, what+": "+err.Error())
		if o.Failure == nil && !apierrors.IsForbidden(err) {
			o.Failure = err
		}
	}
}

// addNamedCSVs gets those that Subscriptions name and the list lacked. They may be newer than the list, or the account may not list any.
func (o *Objects) addNamedCSVs(ctx context.Context, client dynamic.Interface) error {
	csvs := client.Resource(v1alpha1.SchemeGroupVersion.WithResource("clusterserviceversions"))
	for _, s := range o.subscriptions {
		for _, name := range []string{s.status.InstalledCSV, s.status.CurrentCSV} {
			if s.status.InstalledCSV == "" || name == "" || o.csvNamed(s.namespace, name) != nil {
				continue
			}
			csv, err := csvs.Namespace(s.namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				err = o.addObject(csv)
			}
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}

func (o *Objects) addAll(ctx context.Context, resource dynamic.ResourceInterface, labels string) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 1
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: labels}, o.addObject)
}

func (o *Objects) addObject(object runtime.Object) error {
	document, err := runtime.Encode(unstructured.UnstructuredJSONScheme, object)
	if err == nil {
		o.add(document, origin{})
	}
	return err
}
