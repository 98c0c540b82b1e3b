package doctor

import (
	"fmt"
	"maps"
	"slices"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
)

// sharedApproval is silent where all are Automatic, since nobody there expects to be asked.
func sharedApproval(namespace string, neighbours []*subscription) []Risk {
	// Files may hold variants of one object. The neighbours are sorted by name.
	neighbours = slices.CompactFunc(slices.Clone(neighbours), func(a, b *subscription) bool { return a.name == b.name })
	var described []string
	manual := 0
	for _, s := range neighbours {
		approval := v1alpha1.ApprovalAutomatic
		if s.spec.Approval == v1alpha1.ApprovalManual {
			approval = v1alpha1.ApprovalManual
			manual++
		}
		described = append(described, fmt.Sprintf("%s (%s)", s.name, approval))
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

func (p plan) risks() []Risk {
	csvs := slices.Compact(slices.Sorted(slices.Values(p.Spec.CSVs)))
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

// accountClaims lists, for each ServiceAccount of a namespace, the packages that create it.
type accountClaims map[string][]string

func (claims accountClaims) add(s *subscription, accounts []string) {
	for _, account := range accounts {
		// OLM does not create or own the default account.
		if account != "" && account != "default" && !slices.Contains(claims[account], s.spec.Package) {
			claims[account] = append(claims[account], s.spec.Package)
		}
	}
}

// AccountReader returns the ServiceAccounts that a bundle's image names.
type AccountReader func(catalog, pkg, bundle string) ([]string, error)

// accountFinder reads each image once, however many namespaces subscribe to it.
type accountFinder struct {
	read  AccountReader
	known map[*catalog.Bundle]foundAccounts
}

type foundAccounts struct {
	names []string
	err   error
}

// of reads no more images after one has failed, since each could cost a timeout. It still returns the accounts that it knows of.
func (f accountFinder) of(s *subscription, bundles []*catalog.Bundle) (names []string, err error) {
	for _, bundle := range bundles {
		names = append(names, bundle.ServiceAccounts...)
		if bundle.Image == "" || len(bundle.ServiceAccounts) > 0 || err != nil {
			continue
		}
		found, isKnown := f.known[bundle]
		if !isKnown {
			found.names, found.err = f.read(s.spec.Source, s.spec.Package, bundle.Name)
			f.known[bundle] = found
		}
		names, err = append(names, found.names...), found.err
	}
	return names, err
}

func (claims accountClaims) risks(namespace string) []Risk {
	var risks []Risk
	for _, account := range slices.Sorted(maps.Keys(claims)) {
		if packages := claims[account]; len(packages) > 1 {
			risks = append(risks, Risk{
				Code: "shared-service-account", Object: identity{kind: "ServiceAccount", namespace: namespace, name: account}.String(),
				Problem:     "Packages " + list(packages) + " each claim it.",
				Consequence: "Each operator runs with the permissions of all, and OLM keeps a CSV Pending whenever the account has other CSVs as owners but not that one.",
				Fix:         "Install them in separate namespaces, or have their authors give the accounts different names.",
			})
		}
	}
	return risks
}
