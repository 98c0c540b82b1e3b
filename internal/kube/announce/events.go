package announce

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/kube"
	"catalogsync/internal/redact"
)

// Send sends Events that were taken from the queue, and puts back those that fail. It drops those whose catalog is gone.
func (q *EventQueue) Send(ctx context.Context, client *kube.Client, events []Event, catalogs Catalogs) error {
	var failures []error
	for _, e := range events {
		if c := catalogs.Find(e.catalog); c != nil {
			if err := e.send(ctx, client, c); err != nil {
				q.add(e)
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

// send attaches the Event to the catalog's owner or, if it has none, to its CatalogSource.
func (e Event) send(ctx context.Context, client *kube.Client, c *Catalog) error {
	subject := c.CatalogSource
	if c.Owner != nil {
		subject = c.Owner.Ref
	}
	// `kubectl describe` finds Events by UID, and the cache may not have the object yet.
	live, err := client.Get(ctx, subject)
	if err != nil {
		return err
	}
	m := corev1.Event{
		TypeMeta:       kube.Event.TypeMeta(),
		ObjectMeta:     metav1.ObjectMeta{GenerateName: strings.ReplaceAll(c.Name, ".", "-") + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: subject.Kind.APIVersion, Kind: subject.Kind.Name, Namespace: subject.Namespace, Name: subject.Name},
		Source:         corev1.EventSource{Component: appName},
		Type:           e.kind.eventType, Reason: e.kind.reason, Message: redact.Line(e.kind.prefix + ": " + strings.Join(e.items, "; ")),
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	}
	if live != nil {
		m.InvolvedObject.UID = live.GetUID()
	}
	if e.others > 0 {
		m.Message += fmt.Sprintf("; and %d more", e.others)
	}
	_, err = client.Create(ctx, kube.Event.Ref(subject.Namespace, c.Name), kube.Encode(m))
	return err
}
