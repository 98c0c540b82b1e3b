package review

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// gravity orders rights, the gravest first.
type gravity int

const (
	doesAnything gravity = iota
	escalates
	touchesSecrets
	hasWildcard
	// leadsToControl is for rights with which more can be taken in a step or two.
	leadsToControl
	writes
	reads
)

const sccResource = "securitycontextconstraints"

var (
	readVerbs       = []string{"get", "list", "watch"}
	escalatingVerbs = []string{"escalate", "bind", "impersonate"}
	// gateways are dangerous even to get, since that opens a connection.
	gateways = []string{"pods/exec", "pods/attach", "nodes/proxy"}
	controls = []string{
		"roles", "rolebindings", "clusterroles", "clusterrolebindings", "serviceaccounts/token", "nodes", sccResource,
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "certificatesigningrequests/approval", "clusterserviceversions",
	}
	// reviews only answer a question, though their verb is create.
	reviews = []string{"tokenreviews", "subjectaccessreviews"}
)

// target is what a single right is about.
type target struct{ group, resource, name, url string }

func targetOf(right rbacv1.PolicyRule) target {
	if len(right.NonResourceURLs) > 0 {
		return target{url: clip(right.NonResourceURLs[0])}
	}
	t := target{group: clip(right.APIGroups[0]), resource: clip(right.Resources[0])}
	if len(right.ResourceNames) > 0 {
		t.name = clip(right.ResourceNames[0])
	}
	return t
}

// String writes a resource as kubectl does, as in deployments.apps/scale.
func (t target) String() string {
	resource, subresource, _ := strings.Cut(t.resource, "/")
	var text string
	switch {
	case t.url != "":
		return "the URL " + t.url
	case t.resource == "*" && t.group == "*":
		text = "every resource (*)"
	case t.resource == "*":
		text = "every resource (*) of " + cmp.Or(t.group, "the core group")
	case t.group == "*":
		text = t.resource + " of every group (*)"
	default:
		text = strings.TrimSuffix(strings.TrimSuffix(resource+"."+t.group, ".")+"/"+subresource, "/")
	}
	if t.name != "" {
		text += " named " + t.name
	}
	return text
}

func (t target) withoutSubresource() string {
	t.resource, _, _ = strings.Cut(t.resource, "/")
	return t.String()
}

func gravityOf(t target, verb string) gravity {
	isRead := slices.Contains(readVerbs, verb)
	isCore := t.group == "" || t.group == "*"
	mayBeRBAC := t.group == rbacv1.GroupName || t.group == "*"
	switch {
	case t.group == "*" && t.resource == "*" && verb == "*":
		return doesAnything
	case slices.Contains(escalatingVerbs, verb),
		verb == "*" && mayBeRBAC && slices.Contains([]string{"*", "roles", "clusterroles"}, t.resource),
		verb == "*" && isCore && slices.Contains([]string{"*", "serviceaccounts", "users", "groups"}, t.resource):
		return escalates
	case isCore && (t.resource == "secrets" || t.resource == "*"):
		return touchesSecrets
	case t.group == "*", t.resource == "*", verb == "*", t.url == "*":
		return hasWildcard
	case isCore && slices.Contains(gateways, t.resource), !isRead && slices.Contains(controls, t.resource):
		return leadsToControl
	case isRead, slices.Contains(reviews, t.resource):
		return reads
	default:
		return writes
	}
}

func gravityOfRole(role string) gravity {
	rules, isKnown := rulesOfRole(role)
	switch {
	case isKnown:
		return gravityOf(targetOf(rules[0]), rules[0].Verbs[0])
	case role == "ClusterRole view":
		return reads
	default:
		return leadsToControl
	}
}

// describeRights puts single rights and roles into lines, the gravest first. Resources with the same verbs and gravity share a line.
func describeRights(rights []rbacv1.PolicyRule, roles []string) (lines []string, gravest gravity) {
	type right struct {
		target
		verb string
	}
	gained := map[right]bool{}
	for _, rule := range rights {
		gained[right{targetOf(rule), clip(rule.Verbs[0])}] = true
	}
	verbsOn := map[target][]string{}
	for each := range gained {
		onAll := each
		onAll.name = ""
		if each.name == "" || !gained[onAll] {
			verbsOn[each.target] = append(verbsOn[each.target], each.verb)
		}
	}
	type line struct {
		gravity gravity
		text    string
	}
	targetsOf := map[line][]string{}
	for t, verbs := range verbsOn {
		start := line{reads, strings.Join(sorted(verbs), ", ")}
		for _, verb := range verbs {
			start.gravity = min(start.gravity, gravityOf(t, verb))
		}
		if slices.Contains(verbs, "*") {
			start.text = "every verb (*)"
		}
		targetsOf[start] = append(targetsOf[start], t.String())
	}

	const targetsInLine = 4
	var all []line
	for start, targets := range targetsOf {
		for some := range slices.Chunk(sorted(targets), targetsInLine) {
			all = append(all, line{start.gravity, start.text + " on " + strings.Join(some, ", ")})
		}
	}
	for _, role := range roles {
		all = append(all, line{gravityOfRole(role), "the rights of " + role})
	}
	slices.SortFunc(all, func(a, b line) int { return cmp.Or(cmp.Compare(a.gravity, b.gravity), cmp.Compare(a.text, b.text)) })
	gravest = reads
	for _, each := range all {
		lines = append(lines, each.text)
		gravest = min(gravest, each.gravity)
	}
	return lines, gravest
}
