package installs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"catalogsync/internal/cluster"
	"catalogsync/internal/imageref"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/status"
)

// Judge judges installs against the catalogs of one moment. It looks at a package only when it is asked about it, and is safe for concurrent use.
type Judge struct {
	catalogs []*status.Graphs

	mu     sync.Mutex
	offers map[offerKey]*offer
}

type offerKey struct{ catalog, pkg string }

// NewJudge takes the result of GraphsOf, or a daemon's reply.
func NewJudge(catalogs []status.Graphs) *Judge {
	j := &Judge{offers: map[offerKey]*offer{}}
	for i := range catalogs {
		j.catalogs = append(j.catalogs, &catalogs[i])
	}
	return j
}

// Judge returns an install's state.
func (j *Judge) Judge(install cluster.Install) Verdict {
	j.mu.Lock()
	defer j.mu.Unlock()
	ours := j.CatalogsOf(install)
	verdict := j.judge(install, ours)
	if install.Planned != "" && len(ours) > 0 {
		j.offer(ours[0], install.Package).noteBlockedPlan(&verdict)
	}
	if install.Bundle != "" && verdict.State != Blocked {
		j.noteBlockElsewhere(&verdict, ours)
	}
	if verdict.Version == "" {
		verdict.Version = versionInName(verdict.Bundle)
	}
	return verdict
}

func (j *Judge) judge(install cluster.Install, ours []*status.Graphs) Verdict {
	switch {
	case install.Bundle == "":
		return passOver(install, "OLM has not installed it yet.")
	case install.Kind == cluster.CSVKind:
		return passOver(install, "No Subscription owns it, so it follows no catalog.")
	case len(ours) == 0 && install.Kind == cluster.SubscriptionKind:
		return j.judgeWithoutCatalog(install)
	case len(ours) == 0:
		return passOver(install, "It selects none of our catalogs.")
	case install.Kind == cluster.SubscriptionKind:
		return j.offer(ours[0], install.Package).judgeSubscription(install)
	}
	return j.judgeExtension(install, ours)
}

// passOver gives no state.
func passOver(install cluster.Install, reason string) Verdict {
	return Verdict{Install: install, Reason: redact.Line(reason)}
}

// judgeWithoutCatalog tells a Subscription whose catalog we have taken away from one that follows somebody else's, which may have the same name.
func (j *Judge) judgeWithoutCatalog(install cluster.Install) Verdict {
	isWithdrawn := slices.ContainsFunc(j.catalogs, func(c *status.Graphs) bool { return c.Name == install.Source && c.Unannounced })
	if !isWithdrawn || !install.SourceIsMissing {
		return passOver(install, fmt.Sprintf("Its catalog, %s/%s, is not one of ours.", install.SourceNamespace, install.Source))
	}
	return Verdict{
		Install: install, Catalog: install.Source, State: Removed,
		Reason: redact.Line(fmt.Sprintf("Catalog %s has left the config or is not announced, and its CatalogSource is gone.", install.Source)),
		Next:   "Restore the catalog, move to another, or uninstall the operator.",
	}
}

// noteBlockedPlan replaces the next step, since whoever approved the upgrade would install the blocked version.
func (o *offer) noteBlockedPlan(verdict *Verdict) {
	planned := o.nodeOf(cluster.Install{Bundle: verdict.Planned})
	if o.blockOn(planned, verdict.Channels) != "" {
		verdict.BlockedPlan = label(planned)
		verdict.Next = redact.Line(fmt.Sprintf("Delete its InstallPlan, which would install the blocked version %s. OLM then plans again.", label(planned)))
	}
}

// noteBlockElsewhere changes no state. Whoever has blocked a version still wants to know of all who run it.
func (j *Judge) noteBlockElsewhere(verdict *Verdict, ours []*status.Graphs) {
	for _, each := range j.catalogs {
		if each.KeptOut == nil || len(each.KeptOut.Blocks) == 0 || slices.Contains(ours, each) {
			continue
		}
		if o := j.offer(each, verdict.Package); (o.knowsPackage() || o.namesPackage) && o.blockOn(o.nodeOf(verdict.Install), nil) != "" {
			verdict.BlockedIn = each.Name
			verdict.Reason = redact.Line(fmt.Sprintf("%s Catalog %s blocks this version.", verdict.Reason, each.Name))
			return
		}
	}
}

// judgeSubscription does not call an install free of a blocked version until the upgrade from that has ended.
func (o *offer) judgeSubscription(install cluster.Install) Verdict {
	verdict := o.judge(install)
	if verdict.State == Blocked || install.Leaving.Name == "" {
		return verdict
	}
	install.Bundle, install.Version, install.Release = install.Leaving.Name, install.Leaving.Version, install.Leaving.Release
	earlier := o.judge(install)
	if earlier.State != Blocked {
		return verdict
	}
	earlier.UpgradesTo = cmp.Or(verdict.Version, verdict.Bundle)
	earlier.Next = redact.Line(fmt.Sprintf("The upgrade to %s has begun. If it does not end, `catalogsync doctor` says why.", earlier.UpgradesTo))
	return earlier
}

// judgeExtension chooses among catalogs, since OLM v1 takes a bundle from whichever has one, and does not note which.
func (j *Judge) judgeExtension(install cluster.Install, ours []*status.Graphs) Verdict {
	selection := install.Selection
	hasOthers := len(ours) < len(selection.Catalogs)+len(selection.Names)
	mayHaveOthers := hasOthers || (!selection.Known && selection.Names == nil)
	var verdicts []Verdict
	for _, each := range ours {
		o := j.offer(each, install.Package)
		verdict := o.judge(install)
		switch {
		case verdict.State == Blocked && (o.knowsPackage() || o.namesPackage || !mayHaveOthers):
			j.noteOtherOffer(&verdict, each, ours)
			return verdict
		case !o.knowsPackage() && mayHaveOthers && each.Synced:
		case verdict.State == Removed && hasOthers && install.Resolves:
		case verdict.State == Stranded && hasOthers && !o.knows(install.Bundle):
		default:
			verdicts = append(verdicts, verdict)
		}
	}
	if len(verdicts) == 0 {
		return passOver(install, "It may use catalogs that are not ours, and ours do not have this version.")
	}
	return slices.MaxFunc(verdicts, func(a, b Verdict) int {
		// A catalog that has never been synced may have what another lacks.
		return cmp.Or(lists.TrueFirst(a.State.NeedsAttention(), b.State.NeedsAttention()), a.State.Compare(b.State))
	})
}

// noteOtherOffer replaces the next step, since the way out that one catalog has need not be the one that OLM v1 takes.
func (j *Judge) noteOtherOffer(verdict *Verdict, blocking *status.Graphs, ours []*status.Graphs) {
	other := lists.First(ours, func(each *status.Graphs) bool {
		served := j.offer(each, verdict.Package).served
		return each != blocking && served != nil && served.Bundle(verdict.Bundle) != nil
	})
	if other != nil && verdict.Selection.Known {
		verdict.Next = fmt.Sprintf("Select only catalog %s. It also selects %s, which serves this version, so OLM may stay on it.", blocking.Name, other.Name)
	}
}

func (j *Judge) offer(in *status.Graphs, pkg string) *offer {
	key := offerKey{in.Name, pkg}
	if j.offers[key] == nil {
		j.offers[key] = newOffer(in, pkg)
	}
	return j.offers[key]
}

// CatalogsOf returns those of our catalogs that an install may take upgrades from. A Subscription has at most one.
func (j *Judge) CatalogsOf(install cluster.Install) (ours []*status.Graphs) {
	add := func(found *status.Graphs) {
		if found != nil {
			ours = append(ours, found)
		}
	}
	selection := install.Selection
	switch {
	case install.Kind == cluster.SubscriptionKind:
		add(cmp.Or(j.publishedAs(install.SourceImage), lists.First(j.catalogs, func(c *status.Graphs) bool { return isSourceOf(install, c) })))
	case install.Kind != cluster.ExtensionKind:
	case selection.Known:
		for _, each := range selection.Catalogs {
			add(cmp.Or(j.publishedAs(each.Image), lists.First(j.catalogs, func(c *status.Graphs) bool { return c.Name == each.Name && isReachable(c) })))
		}
	default:
		// Derived catalogs come last, and are the likelier ones.
		for _, each := range slices.Backward(j.catalogs) {
			if isReachable(each) && !slices.Contains(selection.Not, each.Name) && (selection.Names == nil || slices.Contains(selection.Names, each.Name)) {
				add(each)
			}
		}
	}
	return ours
}

// isReachable is false for a source that only feeds other catalogs. A cluster's catalog of that name is somebody else's.
func isReachable(c *status.Graphs) bool { return !c.Unannounced || c.Repository != "" }

// isSourceOf goes by name. Other clusters may put a published catalog's CatalogSource into any namespace.
func isSourceOf(install cluster.Install, c *status.Graphs) bool {
	isInPlace := c.Namespace == "" || c.Namespace == install.SourceNamespace
	return c.Name == install.Source && isReachable(c) && (isInPlace || (c.Repository != "" && install.SourceImage == ""))
}

// publishedAs returns the catalog that an image is of, as `publish` or `load` names it, or nil.
func (j *Judge) publishedAs(image string) *status.Graphs {
	if image == "" {
		return nil
	}
	repository := imageref.Repository(image)
	return lists.First(j.catalogs, func(c *status.Graphs) bool {
		return c.Repository == repository || strings.HasSuffix(repository, "/catalogs/"+c.Name)
	})
}
