package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	kubejson "sigs.k8s.io/json"
)

// Objects are what was read from a cluster or from files. Each is decoded alone,
// and only as far as the checks need, so that a malformed one hides no other.
type Objects struct {
	subscriptions []*subscription
	plans         []plan
	// csvs leaves out the copies that OLM puts into each namespace that an operator watches.
	csvs           []csv
	catalogSources []catalogSource
	unpackJobs     []unpackJob
	operatorGroups []identity
	// listed has what the cluster gave in full, so that the lack of an object means something.
	listed map[listing]bool
	// kindsInFiles has the kinds of which the files held any object.
	kindsInFiles map[string]bool
	unreadable   []Risk
	skipped      []string
	// Failure is why the cluster could be read only in part: the first read that went wrong. What the account may not read is only skipped.
	Failure error
	// sawObject is set by an object of any kind, and leftOut by a Subscription in another namespace than the one that was asked for.
	sawObject, leftOut bool
}

// listing is a kind in a namespace.
type listing struct{ kind, namespace string }

func newObjects() *Objects {
	return &Objects{listed: map[listing]bool{}, kindsInFiles: map[string]bool{}}
}

// identity names an object, and the file that it came from, if any.
type identity struct{ kind, namespace, name, file string }

func (id identity) String() string {
	text := id.kind + " " + strings.TrimPrefix(id.namespace+"/"+id.name, "/")
	if id.file != "" {
		text += " (" + id.file + ")"
	}
	return text
}

// fields is a mapping whose values are yet to be checked.
type fields map[string]json.RawMessage

type subscription struct {
	identity
	spec struct {
		Package         string            `json:"name"`
		Source          string            `json:"source"`
		SourceNamespace string            `json:"sourceNamespace"`
		Channel         string            `json:"channel"`
		StartingCSV     string            `json:"startingCSV"`
		Approval        v1alpha1.Approval `json:"installPlanApproval"`
		Config          json.RawMessage   `json:"config"`
	}
	status          subscriptionStatus
	top, specFields fields
	// malformed is why the spec, config aside, cannot be trusted.
	malformed error
}

type plan struct {
	identity
	Spec struct {
		CSVs     []string `json:"clusterServiceVersionNames"`
		Approved bool     `json:"approved"`
	} `json:"spec"`
	Status struct {
		Phase      v1alpha1.InstallPlanPhase `json:"phase"`
		Conditions conditions                `json:"conditions"`
		Message    string                    `json:"message"`
	} `json:"status"`
}

type envelope struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// origin is where a document was found.
type origin struct {
	file string
	// namespace, if set, is given to objects that have none, and leaves out those of any other.
	namespace string
	// kind is that of a typed list's items, which need not repeat it.
	kind string
}

// add takes one JSON document, and passes over the kinds that doctor does not read.
func (o *Objects) add(document []byte, from origin) {
	var head envelope
	err := decode(document, &head)
	o.sawObject = o.sawObject || head.Kind != ""
	// Other projects have a kind named Subscription too.
	if head.APIVersion != "" && head.Kind != "List" && head.APIVersion != jobsVersion && !strings.HasPrefix(head.APIVersion, v1alpha1.GroupName+"/") {
		return
	}
	id := identity{cmp.Or(head.Kind, from.kind), cmp.Or(head.Metadata.Namespace, from.namespace), head.Metadata.Name, from.file}
	if itemKind, isList := strings.CutSuffix(id.kind, "List"); isList {
		from.kind = itemKind
		for _, item := range head.Items {
			o.add(item, from)
		}
		return
	}
	// A Subscription's catalog, and the Jobs that unpack its bundles, are usually in another namespace.
	if from.namespace != "" && id.namespace != from.namespace && id.kind != v1alpha1.CatalogSourceKind && id.kind != jobKind {
		o.leftOut = o.leftOut || id.kind == v1alpha1.SubscriptionKind
		return
	}
	if from.file != "" {
		o.kindsInFiles[id.kind] = true
	}
	switch id.kind {
	case operatorGroupKind:
		o.operatorGroups = append(o.operatorGroups, id)
	case v1alpha1.SubscriptionKind:
		o.subscriptions = append(o.subscriptions, decodeSubscription(id, document, err))
	case v1alpha1.InstallPlanKind:
		o.plans = appendDecoded(o, o.plans, plan{identity: id}, document)
	case v1alpha1.CatalogSourceKind:
		o.catalogSources = appendDecoded(o, o.catalogSources, catalogSource{identity: id}, document)
	case v1alpha1.ClusterServiceVersionKind:
		// A CSV that is malformed only lacks some fields here. Finding its faults is the job of `lint`.
		c := csv{identity: id}
		_ = decode(document, &c)
		if !c.isCopy() {
			o.csvs = append(o.csvs, c)
		}
	case jobKind:
		job := unpackJob{identity: id}
		if decode(document, &job) == nil && job.bundleImage() != "" {
			o.unpackJobs = append(o.unpackJobs, job)
		}
	}
}

func appendDecoded[T fmt.Stringer](o *Objects, list []T, object T, document []byte) []T {
	if err := decode(document, &object); err != nil {
		o.cannotRead(object.String(), err)
		return list
	}
	return append(list, object)
}

func decodeSubscription(id identity, document []byte, headError error) *subscription {
	s := &subscription{identity: id}
	s.malformed = cmp.Or(headError, decode(document, &s.top), decodeAt("spec", s.top["spec"], &s.specFields),
		decodeAt("spec", s.top["spec"], &s.spec), decodeAt("status", s.top["status"], &s.status))
	if s.malformed == nil && (s.spec.Package == "" || s.spec.Source == "" || s.spec.SourceNamespace == "") {
		s.malformed = errors.New("spec.name, spec.source and spec.sourceNamespace are all required")
	}
	return s
}

// csvNamed returns nil if no such CSV was read.
func (o *Objects) csvNamed(namespace, name string) *csv {
	if i := slices.IndexFunc(o.csvs, func(c csv) bool { return c.namespace == namespace && c.name == name }); i >= 0 {
		return &o.csvs[i]
	}
	return nil
}

func (o *Objects) installedVersion(s *subscription) string {
	if installed := o.csvNamed(s.namespace, s.status.InstalledCSV); installed != nil {
		return installed.Spec.Version
	}
	return ""
}

func (o *Objects) cannotRead(what string, err error) {
	o.unreadable = append(o.unreadable, Risk{
		Code: "unreadable", Object: what, Problem: err.Error(),
		Consequence: "It was not checked.", Fix: "Mend it, and run doctor again.",
	})
}

func decode[T any](data []byte, into *T) error { return decodeAt("", data, into) }

// decodeAt minds case, as the API server does, and fills all that it can. A value that is absent is no error.
func decodeAt[T any](field string, data []byte, into *T) error {
	if data == nil {
		return nil
	}
	return inYAMLTerms(field, kubejson.UnmarshalCaseSensitivePreserveInts(data, into))
}

// inYAMLTerms words a type error for someone who is looking at YAML.
func inYAMLTerms(field string, err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	words := map[string]string{
		"slice": "a list", "array": "a list", "struct": "a mapping", "map": "a mapping", "object": "a mapping", "string": "text", "bool": "true or false",
	}
	return fmt.Errorf("%s is %s, and must be %s", strings.Trim(field+"."+wrong.Field, "."),
		cmp.Or(words[wrong.Value], "a number"), cmp.Or(words[wrong.Type.Kind().String()], "a number"))
}
