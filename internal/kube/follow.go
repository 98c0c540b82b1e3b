package kube

import (
	"context"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"catalogsync/internal/loop"
)

const (
	// A watch lasts between this and twice as long. That bounds how long a silent connection, or rights that were taken away, go unnoticed.
	shortestWatch = 5 * time.Minute
	pageSize      = 100
)

// Follower is told of the objects of one resource, in all namespaces.
type Follower interface {
	// Put is also called for objects that have not changed.
	Put(*Object)
	Delete(types.NamespacedName)
	// Following is called with nil once the follower has every object, and changes are arriving. Otherwise it is given the reason why not.
	Following(error)
}

// Follow lists and watches a resource until ctx ends. One that the cluster lacks has no objects, until its CRD appears.
// Unlike an informer, it holds no more than a page of objects, and leaves it to the follower to log a failure that repeats.
func (c *Client) Follow(ctx context.Context, resource schema.GroupVersionResource, follower Follower) {
	f := following{client: c, resource: resource, follower: follower, known: map[types.NamespacedName]bool{}}
	backoff := loop.Backoff{First: 500 * time.Millisecond, Longest: 30 * time.Second}
	for {
		began := time.Now()
		err := f.listAndWatch(ctx)
		if c.lacks(ctx, resource, err) {
			f.keepOnly(nil)
			follower.Following(nil)
		} else if err != nil && ctx.Err() == nil {
			follower.Following(err)
		}
		if time.Since(began) > backoff.Longest {
			backoff.Reset()
		}
		if !loop.Wait(ctx, nil, time.After(backoff.Next())) {
			return
		}
	}
}

// lacks reports whether a call failed because the cluster has no such API. An account without rights is refused before it is told so.
func (c *Client) lacks(ctx context.Context, resource schema.GroupVersionResource, err error) bool {
	if apierrors.IsForbidden(err) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err = c.rest.Get().AbsPath("/apis", resource.Group, resource.Version).Do(ctx).Error()
	}
	return apierrors.IsNotFound(err)
}

type following struct {
	client   *Client
	resource schema.GroupVersionResource
	follower Follower
	// known has the objects that the follower has.
	known map[types.NamespacedName]bool
}

// listAndWatch returns nil for a watch that has ended, whatever the cause. The next list shows whether anything is wrong.
func (f *following) listAndWatch(ctx context.Context) error {
	version, err := f.list(ctx)
	if err != nil {
		return err
	}
	lifetime := shortestWatch + rand.N(shortestWatch)
	ctx, cancel := context.WithTimeout(ctx, lifetime+callTimeout)
	defer cancel()
	events, err := f.client.dynamic.Resource(f.resource).Watch(ctx, metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: new(int64(lifetime.Seconds()))})
	if err != nil {
		return err
	}
	defer events.Stop()
	f.follower.Following(nil)
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*Object)
		switch {
		case !isObject || event.Type == watch.Error:
			return nil
		case event.Type == watch.Deleted:
			f.delete(NameOf(object))
		default:
			f.put(object)
		}
	}
	return nil
}

// list returns the version from which to watch.
func (f *following) list(ctx context.Context) (string, error) {
	listed := map[types.NamespacedName]bool{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := f.client.dynamic.Resource(f.resource).List(call, options)
		cancel()
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			listed[NameOf(&page.Items[i])] = true
			f.put(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			f.keepOnly(listed)
			return page.GetResourceVersion(), nil
		}
	}
}

func (f *following) put(object *Object) {
	f.known[NameOf(object)] = true
	f.follower.Put(object)
}

func (f *following) delete(name types.NamespacedName) {
	delete(f.known, name)
	f.follower.Delete(name)
}

func (f *following) keepOnly(names map[types.NamespacedName]bool) {
	for name := range f.known {
		if !names[name] {
			f.delete(name)
		}
	}
}

// NameOf returns what tells an object from the others of its kind.
func NameOf(object *Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
