package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"catalogsync/internal/lists"
)

// Grant is all that one holder may do in one scope.
type Grant struct {
	Holder Holder              `json:"holder"`
	Scope  Scope               `json:"scope"`
	Rules  []rbacv1.PolicyRule `json:"rules,omitempty"`
	// Roles are those whose rules the cluster decides, such as "ClusterRole cluster-admin".
	Roles []string `json:"roles,omitempty"`
}

// Scope is where rights apply.
type Scope string

const (
	// ClusterWide is the scope of a CSV's clusterPermissions and of a ClusterRoleBinding.
	ClusterWide Scope = "cluster"
	// WatchedNamespaces is the scope of a CSV's permissions. OLM makes them cluster-wide in the install mode AllNamespaces.
	WatchedNamespaces Scope = "watched-namespaces"
	// OwnNamespace is the scope of a RoleBinding, which OLM always puts into the operator's namespace.
	OwnNamespace Scope = "own-namespace"
)

// scopes runs from the widest to the narrowest.
var scopes = []Scope{ClusterWide, WatchedNamespaces, OwnNamespace}

// InWords returns a phrase such as "cluster-wide".
func (s Scope) InWords() string {
	switch s {
	case ClusterWide:
		return "cluster-wide"
	case WatchedNamespaces:
		return "in the namespaces that the operator watches"
	default:
		return "in the operator's namespace"
	}
}

// Holder is who gets rights.
type Holder struct {
	// Kind is ServiceAccount, User or Group. It is Role or ClusterRole for whoever is bound to a shipped role that the bundle does not bind,
	// and Aggregation for whoever holds a ClusterRole that collects rules by the label in Name.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Namespace is set only for a ServiceAccount that is not the bundle's own.
	Namespace string `json:"namespace,omitempty"`
}

const (
	accountKind            = rbacv1.ServiceAccountKind
	aggregationKind        = "Aggregation"
	roleKind               = "Role"
	clusterRoleKind        = "ClusterRole"
	roleBindingKind        = "RoleBinding"
	clusterRoleBindingKind = "ClusterRoleBinding"

	defaultAccount = "default"
	aggregateTo    = "rbac.authorization.k8s.io/aggregate-to-"
)

func (h Holder) String() string {
	switch {
	case h.Kind == aggregationKind && strings.HasPrefix(h.Name, aggregateTo):
		return "everyone with the role " + strings.TrimPrefix(h.Name, aggregateTo)
	case h.Kind == aggregationKind:
		return "everyone with a role that aggregates " + h.Name
	case h.isRole():
		return "whoever is bound to " + h.Kind + " " + h.Name
	case h.Namespace != "":
		return h.Kind + " " + h.Namespace + "/" + h.Name
	default:
		return h.Kind + " " + h.Name
	}
}

func (h Holder) isRole() bool       { return h.Kind == roleKind || h.Kind == clusterRoleKind }
func (h Holder) isOwnAccount() bool { return h.Kind == accountKind && h.Namespace == "" }

// isBuiltIn reports whether clusters come with a role of this name. OLM overwrites it with the one that a bundle ships.
func (h Holder) isBuiltIn() bool {
	names := []string{"cluster-admin", "admin", "edit", "view", "cluster-reader", "basic-user", "cluster-status", "self-provisioner", "self-access-reviewer"}
	return h.Kind == clusterRoleKind && (strings.HasPrefix(h.Name, "system:") || slices.Contains(names, h.Name))
}

// rbacObject is a role or a binding, of either scope.
type rbacObject struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
}

// shippedRBAC is the roles and bindings beside a CSV.
type shippedRBAC struct{ roles, bindings []rbacObject }

func (s *shippedRBAC) read(data []byte) (name string, err error) {
	var o rbacObject
	if err := decodeBounded(data, &o); err != nil {
		return "", err
	}
	if o.Kind == roleKind || o.Kind == clusterRoleKind {
		s.roles = append(s.roles, o)
	} else {
		s.bindings = append(s.bindings, o)
	}
	return o.Metadata.Name, nil
}

// maxRights bounds the words of a bundle's rules together with its single rights, each being one verb on one resource for one holder.
const maxRights = 200_000

// grantor collects grants.
type grantor struct {
	grants map[grantKey]*Grant
	left   budget
}

type grantKey struct {
	holder Holder
	scope  Scope
}

func (g *grantor) give(holder Holder, scope Scope, what Grant) {
	if g.left < 0 || !g.left.spend(1+len(holder.Name)/64+sizeOf(what)+countRights(what.Rules...)) {
		return
	}
	key := grantKey{holder, scope}
	if g.grants[key] == nil {
		g.grants[key] = &Grant{Holder: holder, Scope: scope}
	}
	grant := g.grants[key]
	grant.Roles = append(grant.Roles, what.Roles...)
	for _, rule := range what.Rules {
		// A RoleBinding gives no URLs, even if its ClusterRole has some.
		if scope != OwnNamespace || len(rule.Resources) > 0 {
			grant.Rules = append(grant.Rules, rule)
		}
	}
}

// countRights returns how many rights the rules stand for, and at least one for each rule. It cannot overflow.
func countRights(rules ...rbacv1.PolicyRule) int {
	total := 0.0
	for _, rule := range rules {
		targets := float64(len(rule.APIGroups)) * float64(len(rule.Resources)) * float64(max(1, len(rule.ResourceNames)))
		total += max(1, (targets+float64(len(rule.NonResourceURLs)))*float64(len(rule.Verbs)))
	}
	return int(min(total, maxRights+1))
}

// sizeOf counts a grant's words, and a long word as several.
func sizeOf(grant Grant) int {
	size := len(grant.Rules)
	count := func(lists ...[]string) {
		for _, list := range lists {
			for _, word := range list {
				size += 1 + len(word)/64
			}
		}
	}
	count(grant.Roles)
	for _, rule := range grant.Rules {
		count(rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames, rule.NonResourceURLs)
	}
	return size
}

func (p *Profile) readRights(spec *csvSpec, shipped *shippedRBAC) error {
	g := &grantor{grants: map[grantKey]*Grant{}, left: maxRights}
	strategy := spec.InstallStrategy.StrategySpec
	p.givePermissions(g, ClusterWide, strategy.ClusterPermissions)
	p.givePermissions(g, WatchedNamespaces, strategy.Permissions)
	p.giveShipped(g, shipped)
	if g.left < 0 {
		return fmt.Errorf("the bundle's roles stand for more than %d single rights, which is too many to review", maxRights)
	}
	for _, grant := range g.grants {
		grant.Roles = sorted(grant.Roles)
		if len(grant.Rules)+len(grant.Roles) > 0 {
			p.Rights = append(p.Rights, *grant)
		}
	}
	slices.SortFunc(p.Rights, func(a, b Grant) int {
		return cmp.Or(
			lists.TrueFirst(a.Holder.isOwnAccount(), b.Holder.isOwnAccount()),
			cmp.Compare(a.Holder.Kind, b.Holder.Kind),
			cmp.Compare(a.Holder.Namespace, b.Holder.Namespace),
			cmp.Compare(a.Holder.Name, b.Holder.Name),
			slices.Index(scopes, a.Scope)-slices.Index(scopes, b.Scope),
		)
	})
	return nil
}

func (p *Profile) givePermissions(g *grantor, scope Scope, permissions []v1alpha1.StrategyDeploymentPermissions) {
	for _, permission := range permissions {
		p.accounts[permission.ServiceAccountName] = true
		g.give(Holder{Kind: accountKind, Name: permission.ServiceAccountName}, scope, Grant{Rules: permission.Rules})
	}
}

func (p *Profile) giveShipped(g *grantor, shipped *shippedRBAC) {
	roles := map[Holder]Grant{}
	isGiven := map[Holder]bool{}
	for _, role := range shipped.roles {
		id := Holder{Kind: role.Kind, Name: role.Metadata.Name}
		own := role.contents()
		// Of two roles with one name, either may win.
		roles[id] = Grant{Rules: append(roles[id].Rules, own.Rules...), Roles: append(roles[id].Roles, own.Roles...)}
		for label, value := range role.Metadata.Labels {
			if role.Kind == clusterRoleKind && strings.Contains(label, "aggregate-to") && value == "true" {
				g.give(Holder{Kind: aggregationKind, Name: label}, ClusterWide, own)
				isGiven[id] = true
			}
		}
	}

	for _, binding := range shipped.bindings {
		id := Holder{Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
		role, isShipped := roles[id]
		for _, subject := range binding.Subjects {
			g.give(p.holderOf(subject), scopeOf(binding.Kind), role)
			if !isShipped || id.isBuiltIn() {
				g.give(p.holderOf(subject), scopeOf(binding.Kind), Grant{Roles: []string{id.Kind + " " + id.Name}})
			}
			isGiven[id] = true
		}
	}

	// A role that the bundle gives to nobody is there for an admin to bind, or the cluster may have bindings to it already.
	for id, role := range roles {
		if !isGiven[id] || id.isBuiltIn() {
			g.give(id, scopeOf(id.Kind), role)
		}
	}
}

func scopeOf(kind string) Scope {
	if kind == roleKind || kind == roleBindingKind {
		return OwnNamespace
	}
	return ClusterWide
}

func (role rbacObject) contents() Grant {
	contents := Grant{Rules: role.Rules}
	if role.AggregationRule != nil {
		for _, selector := range role.AggregationRule.ClusterRoleSelectors {
			contents.Roles = append(contents.Roles, "every ClusterRole that matches "+cmp.Or(selectorInWords(&selector), "anything"))
		}
	}
	return contents
}

// selectorInWords returns nothing for a selector that matches everything.
func selectorInWords(selector *metav1.LabelSelector) string {
	if selector == nil {
		return ""
	}
	var terms []string
	for key, value := range selector.MatchLabels {
		terms = append(terms, key+"="+value)
	}
	for _, term := range selector.MatchExpressions {
		terms = append(terms, fmt.Sprintf("%s %s %v", term.Key, term.Operator, slices.Sorted(slices.Values(term.Values))))
	}
	return strings.Join(sorted(terms), ", ")
}

// holderOf takes a ServiceAccount with the name of one of the bundle's for that one, since an author has to guess the namespace.
// Every namespace has an account named default, so that name proves nothing.
func (p *Profile) holderOf(subject rbacv1.Subject) Holder {
	holder := Holder{Kind: subject.Kind, Name: subject.Name}
	if subject.Kind == accountKind && (!p.accounts[subject.Name] || subject.Name == defaultAccount) {
		holder.Namespace = subject.Namespace
	}
	return holder
}
