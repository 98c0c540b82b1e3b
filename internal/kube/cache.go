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

	"catalogsync/internal/lists"
	"catalogsync/internal/loop"
	"catalogsync/internal/redact"
)

// Cache holds the objects of one kind in one namespace. It may lag behind the API server,
// so read an object again before overwriting or deleting it.
type Cache struct {
	client   *Client
	of       Ref
	store    cache.Store
	informer cache.Controller
	stop     context.CancelFunc
	failure  atomic.Pointer[error]
}

// Watch caches every object of a kind in a namespace or, if the ref has a name, only that object.
// It calls changed when an object changes, when the first list is in, and when the watch breaks or recovers.
func (c *Client) Watch(ctx context.Context, of Ref, changed func()) *Cache {
	cached := &Cache{client: c, of: of}
	resource := c.resource(of)
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		if of.Name != "" {
			options.FieldSelector = "metadata.name=" + of.Name
		}
		return options
	}
	// The informer retries some failures without reporting them, so we record the outcome of each call.
	record := func(err error) error {
		if previous := cached.failure.Swap(&err); previous == nil || (*previous == nil) != (err == nil) {
			changed()
		}
		return err
	}
	cached.store, cached.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listThenWatch{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				ctx, cancel := context.WithTimeout(ctx, callTimeout)
				defer cancel()
				// With no version, the list is current. A stale list could make a new object look deleted.
				options.ResourceVersion = ""
				list, err := resource.List(ctx, narrow(options))
				return list, record(err)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				events, err := resource.Watch(ctx, narrow(options))
				return events, record(err)
			},
		}},
		ObjectType: &Object{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	ctx, cached.stop = context.WithCancel(ctx)
	go cached.informer.RunWithContext(ctx)
	go func() {
		if loop.Wait(ctx, cached.informer.HasSyncedChecker().Done(), nil) {
			changed()
		}
	}()
	return cached
}

// listThenWatch opts out of streamed lists, which cannot be given a deadline.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// Stop ends the watch.
func (c *Cache) Stop() { c.stop() }

// Kind returns the kind of the cached objects.
func (c *Cache) Kind() Kind { return c.of.Kind }

// Listed reports whether the first list has arrived. Until then, an object that the cache lacks may still exist.
func (c *Cache) Listed() bool { return c.informer.HasSynced() }

// Loading reports whether the first list has neither arrived nor failed, so that it is worth waiting for.
func (c *Cache) Loading() bool { return !c.Listed() && c.Problem() == nil }

// Problem returns why the watch is broken, or nil.
func (c *Cache) Problem() error {
	failure := c.failure.Load()
	if failure == nil || *failure == nil {
		return nil
	}
	hint := ""
	if apierrors.IsNotFound(*failure) {
		hint = "; is its CRD installed?"
	}
	return fmt.Errorf("cannot watch %s in namespace %s: %w%s", c.of.Kind.Plural, c.of.Namespace, redact.Error(*failure), hint)
}

// Get returns a cached object, or nil. The caller must not change it.
func (c *Cache) Get(name string) *Object {
	item, _, _ := c.store.GetByKey(c.of.Namespace + "/" + name)
	found, _ := item.(*Object)
	return found
}

// All returns the cached objects, sorted by name. The caller must not change them.
func (c *Cache) All() []*Object {
	objects := lists.Map(c.store.List(), func(item any) *Object { return item.(*Object) })
	slices.SortFunc(objects, func(a, b *Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// Lookup is Get, except that it asks the API server until the first list has arrived.
func (c *Cache) Lookup(ctx context.Context, name string) (*Object, error) {
	if c.Listed() {
		return c.Get(name), nil
	}
	return c.client.Get(ctx, c.of.Kind.Ref(c.of.Namespace, name))
}
