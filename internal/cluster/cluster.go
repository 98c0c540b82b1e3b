// Package cluster reads what OLM has in a cluster, from its API server or from a dump. It changes nothing.
//
// Each object is decoded alone, and only as far as is needed, so that a malformed one hides no other.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"catalogsync/internal/manifest"
)

// Cluster is what was read of one cluster, or of some files.
type Cluster struct {
	Name string
	// Client is nil if it was read from files.
	Client *Client

	Subscriptions []*Subscription
	Extensions    []*Extension
	// CSVs leaves out the copies that OLM puts into each namespace that an operator watches.
	CSVs            []*CSV
	Plans           []*Plan
	CatalogSources  []*CatalogSource
	ClusterCatalogs []*ClusterCatalog
	OperatorGroups  []Object
	Jobs            []Object
	// Others has the objects of other kinds, if Options.Surroundings is set.
	Others []Object

	// Unreadable has the files, documents and objects that could not be decoded.
	Unreadable []Unreadable
	// Skipped has what the API server did not give.
	Skipped []Skipped
	// LeftOut is set by a Subscription or a ClusterExtension in the files that is not in Options.Namespace.
	LeftOut bool

	options Options
	csvs    map[place]*CSV
	// listed has each kind that the API server gave in full, by namespace. seen has each kind of which there was an object, or a typed list.
	listed map[place]bool
	seen   map[string]bool
	// isGathered is set if a folder is laid out as `oc adm must-gather` and `oc adm inspect` do it.
	isGathered bool
	// passedOver has the files in folders that were not read, for their names.
	passedOver []string
}

// place is a name, or a kind, in a namespace.
type place struct{ namespace, name string }

// Unreadable is something that could not be decoded.
type Unreadable struct {
	// What names it for users. File is empty if it came from an API server.
	What, File string
	Err        error
}

// Skipped is a read that failed.
type Skipped struct {
	Kind string
	// What says, for users, what is therefore not known.
	What string
	Err  error
}

// New returns a cluster that has nothing yet.
func New(name string, options Options) *Cluster {
	return &Cluster{Name: name, options: options, csvs: map[place]*CSV{}, listed: map[place]bool{}, seen: map[string]bool{}}
}

// CSV returns nil if no such CSV was read.
func (c *Cluster) CSV(namespace, name string) *CSV { return c.csvs[place{namespace, name}] }

// Listed reports whether the API server gave all objects of a kind in a namespace, so that the lack of one means something.
func (c *Cluster) Listed(kind, namespace string) bool {
	return c.listed[place{namespace, kind}] || c.listed[place{"", kind}]
}

// Has reports whether there was an object of one of OLM's kinds, or a list that names that kind.
func (c *Cluster) Has(kind string) bool { return c.seen[kind] }

// Add takes one object, or a list of them. file is empty for what comes from an API server.
func (c *Cluster) Add(document manifest.Object, file string) {
	c.add(document, Object{File: file})
}

var (
	errCutShort = errors.New("it is a list with no kind, as when a dump is cut short")
	errOnePage  = errors.New("it is only one page of a list")
)

// add gives an object the kind and the apiVersion of its typed list, which its items need not repeat.
func (c *Cluster) add(document manifest.Object, list Object) {
	o := ObjectOf(document)
	o.File, o.Kind, o.APIVersion = list.File, cmp.Or(o.Kind, list.Kind), cmp.Or(o.APIVersion, list.APIVersion)
	_, hasItems := document["items"]
	switch {
	case hasItems && strings.HasSuffix(o.Kind, "List"):
		c.addList(o)
	case hasItems && o.APIVersion != "" && o.Name == "":
		// kubectl writes a list's kind after its items.
		c.cannotRead(o.File, o.File, errCutShort)
		o.Kind = ""
		c.addList(o)
	case o.Kind != "":
		c.seen[anyKind] = true
		c.addObject(o)
	}
}

const anyKind = ""

func (c *Cluster) addList(list Object) {
	c.seen[anyKind] = true
	if manifest.Field[string](list.Manifest, "metadata", "continue") != "" {
		c.cannotRead(list.File, list.File, errOnePage)
	}
	if complaint := complaintIn(list.Manifest); complaint != "" {
		c.cannotRead(list.File, list.File, fmt.Errorf("kubectl failed while it was written: %s", complaint))
	}
	list.Kind = strings.TrimSuffix(list.Kind, "List")
	if list.Kind == "" {
		list.APIVersion = ""
	} else if list.isOfOLM() {
		c.seen[list.Kind] = true
	}
	for _, item := range manifest.Field[[]any](list.Manifest, "items") {
		// In a typed list, an item that is no mapping is a malformed object.
		document, _ := item.(manifest.Object)
		c.add(document, list)
	}
}

// complaintIn returns an error of kubectl's that was saved with its output. YAML takes such a line for another field of the list.
// A cluster that lacks one of the two OLMs is no failure.
func complaintIn(list manifest.Object) string {
	for key, value := range list {
		text, _ := value.(string)
		isError := strings.HasPrefix(strings.ToLower(key), "error") || strings.Contains(key, "to the server")
		if isError && !strings.Contains(text, "doesn't have a resource type") {
			return key + ": " + text
		}
	}
	return ""
}

func (c *Cluster) addObject(o Object) {
	if !o.isOfOLM() {
		if c.options.Surroundings {
			c.Others = append(c.Others, o)
		}
		return
	}
	if !c.takes(&o) {
		c.LeftOut = c.LeftOut || o.Kind == SubscriptionKind || o.Kind == ExtensionKind
		return
	}
	c.seen[o.Kind] = true
	switch o.Kind {
	case SubscriptionKind:
		c.Subscriptions = append(c.Subscriptions, SubscriptionOf(o))
	case ExtensionKind:
		c.Extensions = append(c.Extensions, ExtensionOf(o))
	case CSVKind:
		if csv := CSVOf(o); !csv.IsCopy() {
			c.CSVs = append(c.CSVs, csv)
			c.csvs[place{o.Namespace, o.Name}] = csv
		}
	case PlanKind:
		if plan := new(Plan); c.decode(o, plan, &plan.Object) {
			c.Plans = append(c.Plans, plan)
		}
	case CatalogSourceKind:
		if source := new(CatalogSource); c.decode(o, source, &source.Object) {
			c.CatalogSources = append(c.CatalogSources, source)
		}
	case ClusterCatalogKind:
		c.ClusterCatalogs = append(c.ClusterCatalogs, ClusterCatalogOf(o))
	case OperatorGroupKind:
		c.OperatorGroups = append(c.OperatorGroups, o)
	case JobKind:
		c.Jobs = append(c.Jobs, o)
	}
}

// takes applies Options.Namespace, and gives that to an object which has none.
func (c *Cluster) takes(o *Object) bool {
	wanted := c.options.Namespace
	switch {
	case wanted == "", o.Kind == ClusterCatalogKind:
		return true
	case o.Kind == ExtensionKind:
		return manifest.Field[string](o.Manifest, "spec", "namespace") == wanted
	}
	o.Namespace = cmp.Or(o.Namespace, wanted)
	// A Subscription's catalog, and the Jobs that unpack its bundles, are usually in another namespace. So is a group that watches this one.
	return o.Namespace == wanted || o.Kind == CatalogSourceKind || o.Kind == JobKind || o.Kind == OperatorGroupKind
}

// decode fills a typed object, and then the Object that it embeds. It notes a failure.
func (c *Cluster) decode(o Object, into any, embedded *Object) bool {
	if err := o.Decode(into); err != nil {
		c.cannotRead(o.String(), o.File, err)
		return false
	}
	*embedded = o
	return true
}

func (c *Cluster) cannotRead(what, file string, err error) {
	c.Unreadable = append(c.Unreadable, Unreadable{what, file, err})
}
