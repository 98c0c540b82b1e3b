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
	switch {
	case install.Bundle == "":
		return Verdict{Install: install, Reason: "OLM has not installed it yet."}
	case install.Kind == cluster.CSVKind:
		return j.passOver(install, "No Subscription owns it, so it follows no catalog.")
	case len(ours) == 0 && install.Kind == cluster.SubscriptionKind:
		return j.passOver(install, fmt.Sprintf("Its catalog, %s/%s, is not one of ours.", install.SourceNamespace, install.Source))
	case len(ours) == 0:
		return j.passOver(install, "It selects none of our catalogs.")
	case install.Kind == cluster.SubscriptionKind:
		return j.offer(ours[0], install.Package).judgeSubscription(install)
	}
	return j.judgeExtension(install, ours)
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
			return verdict
		case !o.knowsPackage() && mayHaveOthers && each.Synced:
		case verdict.State == Stranded && hasOthers && !o.knows(install.Bundle):
		default:
			verdicts = append(verdicts, verdict)
		}
	}
	if len(verdicts) == 0 {
		return Verdict{Install: install, Reason: "It may use catalogs that are not ours, and ours do not know this version."}
	}
	return slices.MaxFunc(verdicts, func(a, b Verdict) int {
		// A catalog that has never been synced may have what another lacks.
		return cmp.Or(lists.TrueFirst(a.State.NeedsAttention(), b.State.NeedsAttention()), a.State.Compare(b.State))
	})
}

// passOver gives no state. It does mention a block, since whoever has blocked a version wants to know of all who run it.
func (j *Judge) passOver(install cluster.Install, reason string) Verdict {
	var blockedIn string
	for _, each := range j.catalogs {
		o := j.offer(each, install.Package)
		if node := o.nodeOf(install); (o.knowsPackage() || o.namesPackage) && o.blockOn(node, nil) != "" {
			blockedIn = each.Name
			reason += fmt.Sprintf(" Catalog %s blocks this version.", each.Name)
			break
		}
	}
	install.Version = cmp.Or(install.Version, versionInName(install.Bundle))
	return Verdict{Install: install, Reason: redact.Line(reason), BlockedIn: blockedIn}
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
