package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/cluster"
	"catalogsync/internal/curate"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// offered is a bundle that OLM v0 could install, or has.
type offered struct {
	pkg    string
	bundle *catalog.Bundle
}

type providerKey struct {
	catalog *status.Graphs
	need    string
}

// providersIn returns the bundles of a catalog that meet a need. Those of one package are in the order in which OLM tries them.
func (d *Doctor) providersIn(served *status.Graphs, need curate.Need) []offered {
	key := providerKey{served, need.String()}
	providers, isKnown := d.providers[key]
	if isKnown {
		return providers
	}
	for _, pkg := range served.Packages {
		meets := func(bundle *catalog.Bundle) bool { return need.MetBy(pkg.Name, bundle) }
		if slices.ContainsFunc(pkg.Bundles, meets) {
			for _, bundle := range distinct(lists.Filter(lists.FlatMap(candidateChannels(pkg, nil), offeredIn), meets)) {
				providers = append(providers, offered{pkg.Name, bundle})
			}
		}
	}
	d.providers[key] = providers
	return providers
}

// supply is what can meet the needs of one namespace's operators. It is no solver: it takes each need by itself,
// so that it may miss a combination which OLM refuses, but calls nothing unmet that OLM could meet.
type supply struct {
	*examination
	catalogs []*status.Graphs
	// installed has the namespace's CSVs, and subscribed its operators by package.
	installed  []offered
	subscribed map[string]*operator
	// unmet has the first need of a bundle that nothing meets, and is empty for a bundle that can be installed.
	unmet map[*catalog.Bundle]string
}

func (x *examination) examineDependencies(namespace string, operators []*operator) {
	hasNeeds := func(op *operator) bool { return op.coming != nil && len(op.coming.Needs().Requirements) > 0 }
	if !slices.ContainsFunc(operators, hasNeeds) {
		return
	}
	catalogs, areAll := x.visibleCatalogs(namespace, operators)
	s := supply{examination: x, catalogs: catalogs, subscribed: map[string]*operator{}, unmet: map[*catalog.Bundle]string{}}
	for _, op := range slices.Concat(x.unsubscribed(namespace), operators) {
		s.subscribed[op.Package] = op
		if running := op.running(); running != nil {
			s.installed = append(s.installed, offered{op.Package, running})
		} else if op.isInstalled() {
			areAll = false
		}
	}
	for _, op := range lists.Filter(operators, hasNeeds) {
		need := s.firstUnmet(op.coming)
		switch {
		case need == "":
		case areAll:
			x.report.add(s.risk(op, need))
		default:
			x.report.skip("whether another catalog or an installed operator has what %s needs, since ours do not: %s", op.coming.Name, need)
		}
	}
	isForeseen := func(op *operator) bool { return op.latest() != nil }
	if (areAll || x.Listed(cluster.CSVKind, namespace)) && len(lists.Filter(operators, isForeseen)) == len(operators) {
		x.dependencies = append(x.dependencies, s.pulledIn(lists.Filter(operators, hasNeeds))...)
	}
}

// pulledIn returns what OLM installs for the operators' needs, where it has no choice of package. It looks first in the catalog of the one that asks.
func (s supply) pulledIn(operators []*operator) []*operator {
	pulled := map[string]*operator{}
	for _, op := range operators {
		for _, requirement := range op.coming.Needs().Requirements {
			need, isKnown := curate.NeedOf(requirement)
			if !isKnown || s.isThere(need) {
				continue
			}
			providers := lists.Filter(s.providersIn(op.served, need), func(o offered) bool { return s.firstUnmet(o.bundle) == "" })
			if len(providers) == 0 || providers[0].pkg != providers[len(providers)-1].pkg || s.subscribed[providers[0].pkg] != nil {
				continue
			}
			name := providers[0].pkg
			if pulled[name] == nil {
				pulled[name] = &operator{
					Install: cluster.Install{Namespace: op.Namespace, Package: name}, object: op.object, isDependency: true,
					served: op.served, pkg: s.judge.Package(op.served, name), fallbacks: lists.Map(providers, func(o offered) *catalog.Bundle { return o.bundle }),
				}
			}
			dependency := pulled[name]
			dependency.fallbacks = lists.Filter(dependency.fallbacks, func(bundle *catalog.Bundle) bool { return need.MetBy(name, bundle) })
			dependency.coming = lists.First(dependency.fallbacks, func(*catalog.Bundle) bool { return true })
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(pulled)), func(name string) *operator { return pulled[name] })
}

// isThere reports whether one of the namespace's own operators meets a need.
func (s supply) isThere(need curate.Need) bool {
	for _, op := range s.subscribed {
		if bundle := op.latest(); bundle != nil && need.MetBy(op.Package, bundle) {
			return true
		}
	}
	return false
}

func (s supply) risk(op *operator, need string) Risk {
	wanted, consequence := op.coming, blocksNamespace
	op.coming = lists.First(op.fallbacks, func(bundle *catalog.Bundle) bool { return s.firstUnmet(bundle) == "" })
	if op.isInstalled() {
		consequence = "OLM does not upgrade to that version, and reports no error."
	} else if op.coming != nil {
		consequence = fmt.Sprintf("OLM installs %s instead, and reports no error.", op.coming.Name)
	}
	return op.risk("dependency-unmet", fmt.Sprintf("%s needs %s, which nothing that its namespace can install provides.", wanted.Name, need), consequence,
		"Add the provider to a catalog that the namespace sees. If it has a Subscription there, give that a channel with a version that fits.")
}

func (s supply) firstUnmet(bundle *catalog.Bundle) string {
	if need, isKnown := s.unmet[bundle]; isKnown {
		return need
	}
	// Bundles that need each other are installed together.
	s.unmet[bundle] = ""
	for _, requirement := range bundle.Needs().Requirements {
		if need, isMet := s.meet(bundle, requirement); !isMet {
			s.unmet[bundle] = need
			break
		}
	}
	return s.unmet[bundle]
}

func (s supply) meet(bundle *catalog.Bundle, requirement property.Property) (words string, isMet bool) {
	need, isKnown := curate.NeedOf(requirement)
	if !isKnown {
		s.report.skip("what %s needs by a label or a CEL rule", bundle.Name)
		return "", true
	}
	if slices.ContainsFunc(s.installed, func(o offered) bool { return need.MetBy(o.pkg, o.bundle) }) {
		return "", true
	}
	words = need.String()
	for _, served := range s.catalogs {
		for _, provider := range lists.Filter(s.providersIn(served, need), s.mayInstall) {
			further := s.firstUnmet(provider.bundle)
			if further == "" {
				return "", true
			}
			words = fmt.Sprintf("%s, and for that %s", need, further)
		}
	}
	return words, false
}

// mayInstall is false for a bundle that a Subscription to its package rules out.
func (s supply) mayInstall(provider offered) bool {
	op := s.subscribed[provider.pkg]
	if op == nil || op.pkg == nil {
		return true
	}
	return slices.ContainsFunc(slices.Concat(op.path, op.fallbacks), func(bundle *catalog.Bundle) bool { return bundle.Name == provider.bundle.Name })
}

// visibleCatalogs returns those of our catalogs that a namespace sees, and whether it is certain to see no other.
func (x *examination) visibleCatalogs(namespace string, operators []*operator) (catalogs []*status.Graphs, areAll bool) {
	namespaces := []string{namespace}
	areAll = x.hasAllSourcesOf(namespace)
	if !x.groupOf(namespace).hidesGlobalCatalogs() {
		namespaces = append(namespaces, x.globals...)
		areAll = areAll && len(x.globals) == 1 && x.hasAllSourcesOf(x.globals[0])
	}
	for _, op := range operators {
		areAll = areAll && op.served != nil
		if op.served != nil {
			catalogs = append(catalogs, op.served)
		}
	}
	for _, source := range lists.FlatMap(namespaces, func(name string) []*cluster.CatalogSource { return x.sourcesIn[name] }) {
		asked := cluster.Install{Kind: cluster.SubscriptionKind, Source: source.Name, SourceNamespace: source.Namespace, SourceImage: source.Spec.Image}
		ours := x.judge.CatalogsOf(asked)
		areAll = areAll && len(ours) > 0 && ours[0].Synced
		catalogs = append(catalogs, ours...)
	}
	return distinct(catalogs), areAll
}

// hasAllSourcesOf trusts a dump that has the global catalogs, and the CSVs that could meet a need instead.
func (x *examination) hasAllSourcesOf(namespace string) bool {
	isDumped := len(x.globals) == 1 && slices.ContainsFunc(x.sourcesIn[x.globals[0]], (*cluster.CatalogSource).IsFromCluster) && x.Has(cluster.CSVKind)
	isNew := x.isMadeByFiles(namespace) && !slices.Contains(x.globals, namespace)
	return x.Listed(cluster.CatalogSourceKind, namespace) || (x.Client == nil && isDumped) || isNew
}
