package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
)

// examineNamespace checks each Subscription, and then all together, since OLM resolves a namespace as a whole. It returns each operator once.
func (x *examination) examineNamespace(ctx context.Context, namespace string) []*operator {
	subscriptions := x.subscriptionsIn[namespace]
	slices.SortStableFunc(subscriptions, func(a, b *cluster.Subscription) int { return cmp.Compare(a.Name, b.Name) })
	var operators []*operator
	for _, s := range subscriptions {
		x.report.add(shapeRisks(s)...)
		x.noteUndecided(s)
		if s.Malformed == nil {
			operators = append(operators, x.examineSubscription(s))
		}
	}
	// Files may hold variants of one object.
	operators = lists.Distinct(operators, func(op *operator) string { return op.Name })
	if namespace == "" {
		// Each may be meant for another namespace.
		x.report.skip("the checks of a namespace, for Subscriptions that name none; give theirs with -n")
	} else {
		x.report.add(sharedApproval(namespace, lists.Distinct(subscriptions, (*cluster.Subscription).Identity))...)
		x.examineAccounts(ctx, namespace, operators)
		x.report.add(duplicateRisks(operators)...)
		x.examineDependencies(namespace, operators)
		x.report.add(x.ownerRisks(namespace, operators)...)
		x.examineGroup(namespace)
	}
	for _, op := range operators {
		x.examineRequirements(ctx, op)
	}
	return operators
}

// sharedApproval is silent where all are Automatic, since nobody there expects to be asked.
func sharedApproval(namespace string, neighbours []*cluster.Subscription) []Risk {
	var described []string
	manual := 0
	for _, s := range neighbours {
		approval := v1alpha1.ApprovalAutomatic
		if s.Spec.Approval == v1alpha1.ApprovalManual {
			approval = v1alpha1.ApprovalManual
			manual++
		}
		described = append(described, fmt.Sprintf("%s (%s)", s.Name, approval))
	}
	if len(neighbours) < 2 || manual == 0 {
		return nil
	}
	consequence := "OLM makes one InstallPlan for a namespace, so approving one operator's upgrade approves the others' too."
	if manual < len(neighbours) {
		consequence += " The Automatic ones wait for that approval as well."
	}
	return []Risk{{
		Code: "shared-approval", Object: describeNamespace(namespace), Problem: "Subscriptions " + list(described) + " share one approval.",
		Consequence: consequence,
		Fix:         "Give each Manual Subscription a namespace of its own. Or make all Automatic, and hold a package back with `pins` in its source.",
	}}
}

// duplicateRisks names Subscriptions to one package that no one bundle can satisfy. Two that ask for the very same do install.
func duplicateRisks(operators []*operator) (risks []Risk) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	first := map[string]*operator{}
	for _, op := range operators {
		other := cmp.Or(first[op.Package], op)
		first[op.Package] = other
		asksOtherwise := op.Source != other.Source || op.SourceNamespace != other.SourceNamespace || differ(op.startingCSV, other.startingCSV) ||
			(len(op.Channels) > 0 && len(other.Channels) > 0 && op.Channels[0] != other.Channels[0])
		// A new Subscription cannot take over the CSV that another has installed.
		if op.isInstalled() != other.isInstalled() || (!op.isInstalled() && asksOtherwise) {
			risks = append(risks, op.risk("duplicate-subscription",
				fmt.Sprintf("Subscription %s is to package %s too, and a namespace can have a package only once.", other.Name, op.Package),
				blocksNamespace, "Delete one of the two. To change a channel or a catalog, edit the Subscription that is there."))
		}
	}
	return risks
}

func planRisks(p *cluster.Plan) []Risk {
	csvs := sorted(p.Spec.CSVs)
	over := p.Status.Phase == v1alpha1.InstallPlanPhaseComplete || p.Status.Phase == v1alpha1.InstallPlanPhaseFailed
	if p.Spec.Approved || over || len(csvs) < 2 {
		return nil
	}
	return []Risk{{
		Code: "plan-moves-several", Object: p.String(), Problem: "It waits for approval, and holds " + list(csvs) + ".",
		Consequence: "Approving it installs or upgrades all of them. A plan cannot be approved in part.",
		Fix:         "Approve it only if you want all. Otherwise move the operators to separate namespaces, or pin the release that must stay, and delete the plan.",
	}}
}

func (x *examination) examineAccounts(ctx context.Context, namespace string, operators []*operator) {
	if len(operators) < 2 {
		return
	}
	claims := map[string][]string{}
	for _, op := range operators {
		accounts, err := x.accountsOf(ctx, op)
		if err != nil {
			x.report.skip("the ServiceAccounts of package %s, which only its bundles' images name: %v", op.Package, err)
		}
		for _, account := range accounts {
			// OLM does not create or own the default account.
			if account != "" && account != "default" && !slices.Contains(claims[account], op.Package) {
				claims[account] = append(claims[account], op.Package)
			}
		}
	}
	for _, account := range slices.Sorted(maps.Keys(claims)) {
		if packages := claims[account]; len(packages) > 1 {
			x.report.add(Risk{
				Code: "shared-service-account", Object: fmt.Sprintf("ServiceAccount %s/%s", namespace, account),
				Problem:     "Packages " + list(packages) + " each claim it.",
				Consequence: "Each operator runs with the permissions of all, and OLM keeps a CSV Pending whenever the account has other CSVs as owners but not that one.",
				Fix:         "Install them in separate namespaces, or have their authors give the accounts different names.",
			})
		}
	}
}

// accountsOf reads no more images after one has failed, since each could cost a timeout. It still returns the accounts that it knows of.
func (d *Doctor) accountsOf(ctx context.Context, op *operator) (names []string, err error) {
	for _, bundle := range op.path {
		names = append(names, bundle.ServiceAccounts...)
		if bundle.Image == "" || len(bundle.ServiceAccounts) > 0 || err != nil {
			continue
		}
		found, isKnown := d.accounts[bundle]
		if !isKnown {
			found.value, found.err = d.Bundles.ServiceAccounts(ctx, op.served.Name, op.Package, bundle.Name)
			d.accounts[bundle] = found
		}
		names, err = append(names, found.value...), found.err
	}
	return names, err
}
