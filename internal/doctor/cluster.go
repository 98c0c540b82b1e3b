package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
	objects := new(Objects)
	if err := objects.addAll(ctx, resource("subscriptions", namespace)); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("list Subscriptions: %w; is OLM installed?", err)
	} else if err != nil {
		return nil, fmt.Errorf("list Subscriptions: %w", err)
	}
	if err := objects.addAll(ctx, resource("installplans", namespace)); err != nil {
		objects.skipped = append(objects.skipped, "the check of InstallPlans: "+err.Error())
	}
	// CSVs are read one by one, since OLM copies each into every namespace that its operator watches.
	for _, s := range objects.subscriptions {
		if s.installedCSV == "" {
			continue
		}
		csv, err := resource("clusterserviceversions", s.namespace).Get(ctx, s.installedCSV, metav1.GetOptions{})
		if err == nil {
			version, _, _ := unstructured.NestedString(csv.Object, "spec", "version")
			objects.setVersion(s.namespace, s.installedCSV, version)
		} else if !apierrors.IsNotFound(err) {
			objects.skipped = append(objects.skipped, "installed CSVs, whose versions are taken from the catalog or their names instead: "+err.Error())
			break
		}
	}
	return objects, ctx.Err()
}

func (o *Objects) addAll(ctx context.Context, resource dynamic.ResourceInterface) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 1
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		document, err := runtime.Encode(unstructured.UnstructuredJSONScheme, item)
		if err == nil {
			o.add(document, origin{})
		}
		return err
	})
}
