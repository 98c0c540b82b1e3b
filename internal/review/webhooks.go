package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

// Webhook is an admission or a conversion webhook.
type Webhook struct {
	// Name is the CRD's name for a conversion webhook.
	Name string `json:"name"`
	// Type is validating, mutating or conversion.
	Type string `json:"type"`
	// FailurePolicy is Fail or Ignore.
	FailurePolicy  string                           `json:"failurePolicy"`
	Rules          []admissionv1.RuleWithOperations `json:"rules,omitempty"`
	ObjectSelector string                           `json:"objectSelector,omitempty"`
	// URL is set if a CRD is converted at an address, and not by a Service.
	URL string `json:"url,omitempty"`

	// isExact says that requests for other versions of a resource are not sent.
	isExact bool
}

const (
	conversion = "conversion"
	failClosed = string(admissionv1.Fail)
)

// Intercepts says which requests the webhook gets, as in "CREATE, UPDATE of pods".
func (w Webhook) Intercepts() string {
	if w.Type == conversion {
		return "objects of " + w.Name + " that are read or written in another version"
	}
	var parts []string
	for _, rule := range w.Rules {
		var operations []string
		for _, operation := range rule.Operations {
			operations = append(operations, string(operation))
		}
		part := strings.Join(operations, ", ") + " of " + strings.Join(rule.Resources, ", ")
		if groups := strings.Join(rule.APIGroups, ", "); groups != "" {
			part += " in " + groups
		}
		parts = append(parts, part)
	}
	text := strings.Join(sorted(parts), " and ")
	if w.ObjectSelector != "" {
		text += " with the labels " + w.ObjectSelector
	}
	return text
}

func (p *Profile) readWebhooks(spec *csvSpec) {
	for _, definition := range spec.WebhookDefinitions {
		webhook := Webhook{
			Name:           definition.GenerateName,
			Type:           "validating",
			FailurePolicy:  string(ptr.Deref(definition.FailurePolicy, admissionv1.Fail)),
			Rules:          definition.Rules,
			ObjectSelector: selectorInWords(definition.ObjectSelector),
			isExact:        ptr.Deref(definition.MatchPolicy, admissionv1.Equivalent) == admissionv1.Exact,
		}
		switch definition.Type {
		case v1alpha1.ConversionWebhook:
			for _, crd := range definition.ConversionCRDs {
				p.Webhooks = append(p.Webhooks, Webhook{Name: crd, Type: conversion, FailurePolicy: failClosed})
			}
			continue
		case v1alpha1.MutatingAdmissionWebhook:
			webhook.Type = "mutating"
		}
		p.Webhooks = append(p.Webhooks, webhook)
	}
	slices.SortStableFunc(p.Webhooks, func(a, b Webhook) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.URL, b.URL))
	})
	// A conversion is often declared both in the CSV and in its CRD.
	p.Webhooks = slices.CompactFunc(p.Webhooks, func(a, b Webhook) bool { return a.Type == conversion && a.convertsAs(b) })
}

func (w Webhook) convertsAs(other Webhook) bool {
	return other.Type == conversion && w.Name == other.Name && w.URL == other.URL
}

// request is one kind of request that a webhook gets.
type request struct {
	group, version, resource string
	operation                admissionv1.OperationType
	scope                    admissionv1.ScopeType
}

// requests yields them one by one, since a short rule can stand for very many.
func (w Webhook) requests(yield func(request) bool) {
	for _, rule := range w.Rules {
		if len(rule.APIVersions) == 0 || len(rule.Resources) == 0 || len(rule.Operations) == 0 {
			continue
		}
		for _, group := range rule.APIGroups {
			for _, version := range rule.APIVersions {
				for _, resource := range rule.Resources {
					for _, operation := range rule.Operations {
						if !yield(request{group, version, resource, operation, ptr.Deref(rule.Scope, admissionv1.AllScopes)}) {
							return
						}
					}
				}
			}
		}
	}
}

// gets matches as the API server does, where * stands for every resource but for no subresource.
func (w Webhook) gets(r request) bool {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	matchesResource := func(pattern string) bool {
		main, sub, _ := strings.Cut(pattern, "/")
		return (main == "*" || main == resource) && (sub == "*" || sub == subresource)
	}
	return slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return matches(rule.APIGroups, r.group) &&
			matches(rule.Operations, r.operation) &&
			matches([]admissionv1.ScopeType{ptr.Deref(rule.Scope, admissionv1.AllScopes)}, r.scope) &&
			(matches(rule.APIVersions, r.version) || !w.isExact && len(rule.APIVersions) > 0) &&
			slices.ContainsFunc(rule.Resources, matchesResource)
	})
}

func matches[T ~string](patterns []T, value T) bool {
	return slices.Contains(patterns, "*") || slices.Contains(patterns, value)
}

// standsFor reports whether the webhook does to a request that it gets all that the other would.
func (w Webhook) standsFor(other Webhook) bool {
	return w.Type == other.Type &&
		(w.FailurePolicy == failClosed || other.FailurePolicy != failClosed) &&
		(w.ObjectSelector == "" || w.ObjectSelector == other.ObjectSelector) &&
		(!w.isExact || other.isExact)
}

// maxWebhookSteps is about a second of work.
const maxWebhookSteps = 50_000_000

func (c *comparison) compareWebhooks() {
	left := budget(maxWebhookSteps)
	cost := 1 + len(canonical(c.from.Webhooks))/16
	known := map[[2]string]Webhook{}
	for _, webhook := range c.from.Webhooks {
		known[[2]string{webhook.Type, webhook.Name}] = webhook
	}

	var foreign, own, conversions []string
	for _, webhook := range c.to.Webhooks {
		before, isKnown := known[[2]string{webhook.Type, webhook.Name}]
		if webhook.Type == conversion {
			if !isKnown || before.URL != webhook.URL && webhook.URL != "" {
				conversions = append(conversions, strings.TrimSuffix(webhook.Name+" at "+webhook.URL, " at "))
			}
			continue
		}
		var isWider, isForeign bool
		for r := range webhook.requests {
			if !left.spend(cost + len(r.group+r.resource)) {
				c.risk(Unreviewed, true, "Too large to compare", []string{"the rules of the webhooks"})
				return
			}
			if !slices.ContainsFunc(c.from.Webhooks, func(old Webhook) bool { return old.standsFor(webhook) && old.gets(r) }) {
				isWider = true
				isForeign = isForeign || !c.isOwnAPI(r.group, r.resource)
			}
		}
		if !isWider {
			continue
		}
		text := fmt.Sprintf("%s webhook %s gets %s (failure policy %s)", webhook.Type, webhook.Name, clip(webhook.Intercepts()), webhook.FailurePolicy)
		if isKnown && left.spend(cost) {
			text += fmt.Sprintf(", and got %s (%s)", clip(before.Intercepts()), clip(before.FailurePolicy))
		}
		if isForeign {
			foreign = append(foreign, text)
		} else {
			own = append(own, text)
		}
	}
	verb := c.wording("Adds or widens", "Has")
	c.risk(NewWebhook, true, verb+" webhooks on resources that are not its own", foreign)
	c.risk(NewWebhook, false, verb+" webhooks on its own resources", own)
	c.risk(NewWebhook, false, c.wording("Adds", "Has")+" conversion webhooks, without which these CRDs cannot be read (failure policy Fail)", conversions)
}
