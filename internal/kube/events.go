package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	stdsync "sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"catalogsync/catalog"
	"catalogsync/internal/redact"
	"catalogsync/internal/store"
	"catalogsync/sync"
)

// An Event names this many packages, and counts the rest.
const namedPerEvent = 10

// topic is a kind of Event.
type topic struct{ eventType, reason, lead string }

var (
	changeTopics = map[string]topic{
		"added":   {"Normal", "PackagesAdded", "Added"},
		"updated": {"Normal", "PackagesUpdated", "Updated"},
		"removed": {"Normal", "PackagesRemoved", "Removed"},
	}
	rejectedTopic = topic{"Warning", "PackagesRejected", "Rejected"}
	conflictTopic = topic{"Warning", "NameConflict", "Conflict"}
)

// batch is all the news of one kind about one catalog that has not been sent. Its size is bounded, however long an outage lasts.
type batch struct {
	catalog string
	topic   topic
	items   []string
	others  int
}

type outbox struct {
	mu      stdsync.Mutex
	batches []*batch
}

func (o *outbox) add(catalog string, about topic, others int, items ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.batches, func(b *batch) bool { return b.catalog == catalog && b.topic == about })
	if i < 0 {
		i, o.batches = len(o.batches), append(o.batches, &batch{catalog: catalog, topic: about})
	}
	b := o.batches[i]
	named := min(len(items), namedPerEvent-len(b.items))
	b.items, b.others = append(b.items, items[:named]...), b.others+others+len(items)-named
}

func (o *outbox) take() []*batch {
	o.mu.Lock()
	defer o.mu.Unlock()
	batches := o.batches
	o.batches = nil
	return batches
}

// Changed queues Events for a source's changes.
func (c *Controller) Changed(source string, changes []store.Change) {
	items := map[string][]string{}
	for _, change := range changes {
		items[change.Kind] = append(items[change.Kind], strings.TrimSpace(change.Package+" "+change.To))
	}
	for kind, names := range items {
		c.outbox.add(source, changeTopics[kind], 0, names...)
	}
	c.Wake()
}

// Polled queues an Event for the releases that a poll rejected.
func (c *Controller) Polled(result sync.Result) {
	var rejected []string
	seen := map[string]bool{}
	for _, finding := range result.NewFindings {
		// A failed download says nothing about the release, and is tried again.
		if release := finding.Repository + ":" + finding.Release; finding.Severity == catalog.Error && finding.Code != "fetch-failed" && !seen[release] {
			seen[release], rejected = true, append(rejected, fmt.Sprintf("%.200s", finding.Message))
		}
	}
	if len(rejected) > 0 {
		c.outbox.add(result.Source, rejectedTopic, 0, rejected...)
	}
}

type event struct {
	metav1.TypeMeta
	Metadata       metav1.ObjectMeta `json:"metadata"`
	InvolvedObject involvedObject    `json:"involvedObject"`
	Type           string            `json:"type"`
	Reason         string            `json:"reason"`
	Message        string            `json:"message"`
	Source         struct {
		Component string `json:"component"`
	} `json:"source"`
	FirstTimestamp metav1.Time `json:"firstTimestamp"`
	LastTimestamp  metav1.Time `json:"lastTimestamp"`
	Count          int         `json:"count"`
}

type involvedObject struct {
	metav1.TypeMeta
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

// sendEvents puts back what it could not send.
func (c *Controller) sendEvents(ctx context.Context, p *pass, batches []*batch) error {
	var failures []error
	for _, b := range batches {
		if t := p.target(b.catalog); t != nil {
			if err := c.sendEvent(ctx, t, b); err != nil {
				c.outbox.add(b.catalog, b.topic, b.others, b.items...)
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}

// sendEvent attaches the Event to the legacy object that asked for the catalog, or else to its CatalogSource.
func (c *Controller) sendEvent(ctx context.Context, t *target, b *batch) error {
	subject := t.catalogSource
	if t.legacy != nil {
		i := slices.IndexFunc(legacyKinds, func(k kind) bool { return k.name == t.legacy.Kind })
		subject = c.client.own(legacyKinds[i], t.Name)
	}
	// `kubectl describe` finds Events by UID, and the cache may not have the object yet.
	live, err := c.client.get(ctx, subject)
	if err != nil {
		return err
	}
	e := event{
		TypeMeta: eventKind.typeMeta(), Metadata: metav1.ObjectMeta{GenerateName: strings.ReplaceAll(t.Name, ".", "-") + "-"},
		InvolvedObject: involvedObject{TypeMeta: subject.kind.typeMeta(), Namespace: subject.namespace, Name: subject.name},
		Type:           b.topic.eventType, Reason: b.topic.reason, Message: redact.Line(b.topic.lead + ": " + strings.Join(b.items, "; ")),
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	}
	e.Source.Component = appName
	if live != nil {
		e.InvolvedObject.UID = live.GetUID()
	}
	if b.others > 0 {
		e.Message += fmt.Sprintf("; and %d more", b.others)
	}
	return c.client.create(ctx, ref{eventKind, subject.namespace, t.Name}, encode(e))
}
