package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"catalogsync/internal/redact"
)

// view is a cache of one kind in one namespace. It may lag, so nothing is overwritten or deleted on its word alone.
type view struct {
	of       ref
	store    cache.Store
	informer cache.Controller
	stop     context.CancelFunc
	failure  atomic.Pointer[error]
}

// watch follows every object of a kind in a namespace or, if the ref has a name, only that one.
func (c *client) watch(ctx context.Context, of ref, changed func()) *view {
	v := &view{of: of}
	resource := c.resource(of.kind, of.namespace)
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		if of.name != "" {
			options.FieldSelector = "metadata.name=" + of.name
		}
		return options
	}
	// The informer keeps some failures to itself, so they are noted here.
	note := func(err error) error {
		if previous := v.failure.Swap(&err); previous == nil || (*previous == nil) != (err == nil) {
			changed()
		}
		return err
	}
	v.store, v.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listThenWatch{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				ctx, cancel := context.WithTimeout(ctx, callTimeout)
				defer cancel()
				// Without a version, the list is current. An old one could pass for a deletion.
				options.ResourceVersion = ""
				list, err := resource.List(ctx, narrow(options))
				return list, note(err)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events, err := resource.Watch(ctx, narrow(options))
				return events, note(err)
			},
		}},
		ObjectType: &object{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	ctx, v.stop = context.WithCancel(ctx)
	go v.informer.RunWithContext(ctx)
	go func() {
		select {
		case <-v.informer.HasSyncedChecker().Done():
			changed()
		case <-ctx.Done():
		}
	}()
	return v
}

// listThenWatch opts out of streamed lists, which cannot be given a deadline.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// listed reports whether the cache has ever been whole.
func (v *view) listed() bool { return v.informer.HasSynced() }

// answered reports whether waiting any longer for the first list is pointless.
func (v *view) answered() bool { return v.listed() || v.problem() != nil }

func (v *view) problem() error {
	failure := v.failure.Load()
	if failure == nil || *failure == nil {
		return nil
	}
	hint := ""
	if apierrors.IsNotFound(*failure) {
		hint = "; is its CRD installed?"
	}
	return fmt.Errorf("cannot watch %s in namespace %s: %w%s", v.of.kind.plural, v.of.namespace, redact.Error(*failure), hint)
}

// get returns a cached object, or nil. The caller must not change it.
func (v *view) get(name string) *object {
	item, _, _ := v.store.GetByKey(v.of.namespace + "/" + name)
	found, _ := item.(*object)
	return found
}

// all returns the cached objects, by name.
func (v *view) all() []*object {
	var objects []*object
	for _, item := range v.store.List() {
		objects = append(objects, item.(*object))
	}
	slices.SortFunc(objects, func(a, b *object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}
