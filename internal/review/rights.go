package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"catalogsync/internal/lists"
)

// maxRightsSteps is a few seconds of work. Covers tests every single right against every word of the earlier rules.
const maxRightsSteps = 50_000_000

// stepsToIndex is what it costs to encode a word of a rule, in those steps.
const stepsToIndex = 20

// rightsComparison finds what each holder may do that it could not before.
type rightsComparison struct {
	*comparison
	left    budget
	earlier map[Holder][]Grant
	// ranBefore and runsNow are the accounts of the CSV's deployments.
	ranBefore, runsNow map[string]bool
}

// gain is what one holder gains in one scope.
type gain struct {
	Grant
	// lines has the gravest first.
	lines   []string
	gravity gravity
}

func (c *comparison) compareRights() {
	r := &rightsComparison{comparison: c, left: maxRightsSteps, earlier: map[Holder][]Grant{}, ranBefore: c.from.runsAs(), runsNow: c.to.runsAs()}
	for _, grant := range c.from.Rights {
		r.earlier[grant.Holder] = append(r.earlier[grant.Holder], grant)
	}

	var gains []gain
	var harmless []string
	for _, grant := range c.to.Rights {
		rights, roles := r.uncovered(grant)
		if r.left < 0 {
			c.risk(Unreviewed, true, "Too large to compare", []string{"the rules of the roles"})
			break
		}
		var risky []rbacv1.PolicyRule
		for _, right := range rights {
			if r.isHarmless(grant.Holder, right) {
				harmless = append(harmless, targetOf(right).withoutSubresource())
			} else {
				risky = append(risky, right)
			}
		}
		if lines, gravest := describeRights(risky, roles); len(lines) > 0 {
			gains = append(gains, gain{grant, lines, gravest})
		}
	}
	r.report(gains)
	r.reportBorrowedAccounts()
	c.change(TopicRights, c.wording("New rights", "Rights")+" on its own APIs and metrics", sorted(harmless))
}

func (p *Profile) runsAs() map[string]bool {
	accounts := map[string]bool{}
	for _, each := range p.deployments {
		accounts[each.account] = true
	}
	return accounts
}

// uncovered returns the single rights and the roles of a grant that its holder did not have.
func (r *rightsComparison) uncovered(grant Grant) (rights []rbacv1.PolicyRule, roles []string) {
	var held Grant
	for _, earlier := range r.inheritedBy(grant.Holder) {
		// A role that nobody is bound to has no scope yet.
		if r.reaches(earlier.Scope, grant.Scope) || grant.Holder.isRole() {
			held.Rules = append(held.Rules, earlier.Rules...)
			held.Roles = append(held.Roles, earlier.Roles...)
		}
	}
	for _, role := range held.Roles {
		rules, _ := rulesOfRole(role)
		held.Rules = append(held.Rules, rules...)
	}
	cost := 1 + sizeOf(held)
	if !r.left.spend(cost * (stepsToIndex + 2*len(grant.Roles))) {
		return nil, nil
	}
	for _, role := range without(grant.Roles, held.Roles) {
		// A role whose rules are not known might allow anything.
		rules, isKnown := rulesOfRole(role)
		if !isKnown {
			rules = everything
		}
		if isCovered, _ := validation.Covers(held.Rules, rules); !isCovered {
			roles = append(roles, role)
		}
	}

	// Most rules are as they were, and need not be taken apart.
	unchanged := map[string]bool{}
	for _, rule := range held.Rules {
		unchanged[string(canonical(rule))] = true
	}
	for _, rule := range grant.Rules {
		if unchanged[string(canonical(rule))] {
			continue
		}
		if !r.left.spend(countRights(rule) * (cost + sizeOf(Grant{Rules: []rbacv1.PolicyRule{rule}}))) {
			return nil, nil
		}
		_, more := validation.Covers(held.Rules, []rbacv1.PolicyRule{rule})
		rights = append(rights, more...)
	}
	return rights, roles
}

// inheritedBy returns the earlier grants that count as a holder's own.
func (r *rightsComparison) inheritedBy(holder Holder) []Grant {
	var isForerunner func(Holder) bool
	switch {
	case holder.Kind == aggregationKind:
		// Kubernetes aggregates view into edit, and edit into admin.
		ladder := []string{aggregateTo + "view", aggregateTo + "edit", aggregateTo + "admin"}
		below := ladder[:1+slices.Index(ladder, holder.Name)]
		isForerunner = func(old Holder) bool {
			return old == holder || old.Kind == aggregationKind && slices.Contains(below, old.Name)
		}
	case r.earlier[holder] != nil, holder.isBuiltIn():
		return r.earlier[holder]
	case holder.isRole():
		isForerunner = func(Holder) bool { return true }
	case !holder.isOwnAccount(), holder.Name == defaultAccount, r.from.accounts[holder.Name], r.ranBefore[holder.Name]:
		// Any pod in the namespace can have the default account, so it never counts as a new name of another.
		return nil
	case r.runsNow[holder.Name]:
		// The operator was renamed, or split into several deployments.
		isForerunner = func(old Holder) bool { return old.isOwnAccount() && r.ranBefore[old.Name] }
	default:
		// An account for the operator's workloads was renamed.
		isForerunner = func(old Holder) bool { return old.isOwnAccount() && !r.ranBefore[old.Name] && !r.to.accounts[old.Name] }
	}
	r.left.spend(len(r.from.Rights))
	return slices.DeleteFunc(slices.Clone(r.from.Rights), func(grant Grant) bool { return !isForerunner(grant.Holder) })
}

// reaches reports whether rights in one scope apply wherever those in another do, however the earlier bundle was installed.
func (r *rightsComparison) reaches(held, asked Scope) bool {
	switch {
	case held == asked, held == ClusterWide, asked == OwnNamespace:
		return true
	case held == WatchedNamespaces:
		return r.from.installsOnlyIn(v1alpha1.InstallModeTypeAllNamespaces)
	default:
		return asked == WatchedNamespaces && r.from.installsOnlyIn(v1alpha1.InstallModeTypeOwnNamespace)
	}
}

func (p *Profile) installsOnlyIn(mode v1alpha1.InstallModeType) bool {
	return slices.Equal(p.InstallModes, []string{string(mode)})
}

// isHarmless reports whether a single right is part of being an operator: it manages its own APIs,
// OLM gives those to the roles admin, edit and view in any case, and a role lets Prometheus read its metrics.
func (r *rightsComparison) isHarmless(holder Holder, right rbacv1.PolicyRule) bool {
	isUnbound := holder.isRole() && !holder.isBuiltIn()
	if len(right.NonResourceURLs) > 0 {
		return isUnbound && right.NonResourceURLs[0] == "/metrics" && right.Verbs[0] == "get"
	}
	if !r.isOwnAPI(right.APIGroups[0], right.Resources[0]) {
		return false
	}
	switch holder {
	case Holder{Kind: aggregationKind, Name: aggregateTo + "admin"}, Holder{Kind: aggregationKind, Name: aggregateTo + "edit"}:
		return true
	case Holder{Kind: aggregationKind, Name: aggregateTo + "view"}, Holder{Kind: aggregationKind, Name: aggregateTo + "cluster-reader"}:
		return slices.Contains(readVerbs, right.Verbs[0])
	default:
		return isUnbound || holder.isOwnAccount() && r.runsNow[holder.Name]
	}
}

// report gives the gravest few holders a risk each, and the others one together.
func (r *rightsComparison) report(gains []gain) {
	const maxHolders = 6
	slices.SortStableFunc(gains, func(a, b gain) int {
		return cmp.Or(lists.TrueFirst(a.isGrave(), b.isGrave()), lists.TrueFirst(!a.isUnbound(), !b.isUnbound()), cmp.Compare(a.gravity, b.gravity))
	})
	var others, unbound []string
	var othersAreGrave bool
	for i, g := range gains {
		holder := clip(g.Holder.String())
		switch {
		case g.isUnbound():
			unbound = append(unbound, prefixed(clip(g.Holder.Kind+" "+g.Holder.Name)+": ", g.lines)...)
		case i < maxHolders:
			headline := strings.ToUpper(holder[:1]) + holder[1:] + r.wording(" gains, ", " has, ") + r.scopeInWords(g.Scope)
			r.risk(NewRights, g.isGrave(), headline, g.lines)
		default:
			others = append(others, prefixed(holder+", "+g.Scope.InWords()+": ", g.lines)...)
			othersAreGrave = othersAreGrave || g.isGrave()
		}
	}
	r.risk(NewRights, othersAreGrave, r.wording("Others gain rights too", "Others have rights too"), others)
	r.risk(NewRights, false, "Whoever is bound to these roles, which the bundle ships and does not bind, "+r.wording("gains", "has"), unbound)
}

func (g gain) isUnbound() bool { return g.Holder.isRole() && !g.Holder.isBuiltIn() }

func (g gain) isGrave() bool {
	isEveryone := g.Holder.Kind == rbacv1.GroupKind && strings.HasPrefix(g.Holder.Name, "system:")
	return !g.isUnbound() && (g.gravity < writes || g.gravity == writes && isEveryone)
}

func (r *rightsComparison) scopeInWords(scope Scope) string {
	switch {
	case scope != WatchedNamespaces:
		return scope.InWords()
	case r.to.installsOnlyIn(v1alpha1.InstallModeTypeAllNamespaces):
		return "cluster-wide, since it watches all namespaces"
	case slices.Contains(r.to.InstallModes, string(v1alpha1.InstallModeTypeAllNamespaces)):
		return scope.InWords() + " (cluster-wide in the mode AllNamespaces)"
	default:
		return scope.InWords()
	}
}

// reportBorrowedAccounts finds a bundle that takes the rights of an account that it finds in the namespace, such as another operator's.
func (r *rightsComparison) reportBorrowedAccounts() {
	var borrowed []string
	for _, each := range r.to.deployments {
		if each.account != defaultAccount && !r.to.accounts[each.account] && !r.ranBefore[each.account] {
			borrowed = append(borrowed, "deployment "+each.name+" runs as "+each.account)
		}
	}
	for _, account := range without(r.to.tokens, r.from.tokens) {
		if !r.to.accounts[account] {
			borrowed = append(borrowed, "a shipped Secret gets a token of "+account)
		}
	}
	r.risk(NewRights, true, "Takes whatever rights a ServiceAccount has that the bundle does not create", borrowed)
}

func prefixed(prefix string, lines []string) []string {
	result := make([]string, len(lines))
	for i, line := range lines {
		result[i] = prefix + line
	}
	return result
}

var everything = []rbacv1.PolicyRule{
	{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
	{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
}

// rulesOfRole knows the few roles that are the same on every cluster.
func rulesOfRole(role string) (rules []rbacv1.PolicyRule, isKnown bool) {
	if scc, isSCC := strings.CutPrefix(role, "ClusterRole system:openshift:scc:"); isSCC {
		return []rbacv1.PolicyRule{
			{Verbs: []string{"use"}, APIGroups: []string{"security.openshift.io"}, Resources: []string{sccResource}, ResourceNames: []string{scc}},
		}, true
	}
	switch role {
	case "ClusterRole cluster-admin":
		return everything, true
	case "ClusterRole system:auth-delegator":
		return []rbacv1.PolicyRule{
			{Verbs: []string{"create"}, APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"tokenreviews"}},
			{Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"subjectaccessreviews"}},
		}, true
	default:
		return nil, false
	}
}
