package pages

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"catalogsync/internal/bundles"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/review"
	"catalogsync/internal/status"
)

// A list of a version's page has at most itemsShown, and is folded if it has more than itemsUnfolded.
const itemsShown, itemsUnfolded = 500, 12

type versionView struct {
	frame
	upgrade.Review
	// Label is the version or, if there is none, the bundle's name. From is the page's parameter.
	Label, From string
	// Failure says why there are no risks to show, and Unfetched that the command would mend that.
	Failure   string
	Unfetched bool
	// Command reviews the version. Entry is empty unless an approval would make a difference.
	Command  command
	Entry    string
	Why      explanation
	Installs installList

	Maintainers  capped[v1alpha1.Maintainer]
	InstallModes capped[string]
	Grants       capped[grantView]
	Privileges   capped[review.Privilege]
	Webhooks     capped[review.Webhook]
	Images       capped[string]
	CRDs         capped[review.CRD]
	APIServices  capped[string]
	Dependencies capped[review.Dependency]
}

// Version is the program's, as on every page.
func (v versionView) Version() string { return v.frame.Version() }

// Tone colours the state.
func (v versionView) Tone() tone {
	switch {
	case v.State == upgrade.Served:
		return good
	case v.State == upgrade.KeptOut || v.NeedsApproval:
		return warning
	}
	return accent
}

// Folds reports whether a list is too long to be open at first.
func (versionView) Folds(items int) bool { return items > itemsUnfolded }

type grantView struct {
	review.Grant
	Rows capped[ruleRow]
}

type ruleRow struct{ Groups, Resources, Verbs string }

func rowOf(rule rbacv1.PolicyRule) ruleRow {
	var groups []string
	for _, group := range rule.APIGroups {
		groups = append(groups, cmp.Or(group, "core"))
	}
	resources := strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ", ")
	if len(rule.ResourceNames) > 0 {
		resources += ", named " + strings.Join(rule.ResourceNames, ", ")
	}
	return ruleRow{strings.Join(groups, ", "), resources, strings.Join(rule.Verbs, ", ")}
}

// versionPage never has a bundle fetched, since anybody may ask for it.
func (s site) versionPage(w http.ResponseWriter, request *http.Request) {
	question := upgrade.Question{
		Question: explain.Question{Catalog: request.PathValue("catalog"), Package: packageName(request), Version: nameIn(request, "version")},
		From:     shorten(strings.TrimSpace(request.URL.Query().Get("from")), 256),
	}
	report, err := s.daemon.Review(request.Context(), question)
	switch {
	case request.Context().Err() != nil:
		return
	case errors.Is(err, status.ErrUnknownCatalog):
		s.notFound(w, request, "catalog", question.Catalog)
		return
	case report.Listed == nil:
		s.notFound(w, request, "version", question.Package+"@"+question.Version)
		return
	}
	view := versionView{Review: report, Label: cmp.Or(report.Version, report.Bundle), From: question.From}
	view.Why = explanationFrom(report.Explanation)
	view.Installs = installsOf(s.daemon.Installs(request.Context()), report.Catalog, report.Package, report.Bundle)
	view.Title = report.Package + " " + view.Label
	if err != nil {
		view.Failure, view.Unfetched = err.Error(), errors.Is(err, bundles.ErrNotAtHand)
	}
	view.Command = s.reachFor(request).review(report, view.Unfetched)
	if (report.NeedsApproval || !report.Until.IsZero()) && !report.Approved && report.Approval.Content != "" {
		view.Entry = pending.Entry(report.Approval)
	}
	if report.Profile != nil {
		view.addProfile(report.Profile)
	}
	s.render(w, request, http.StatusOK, "version", view)
}

func (v *versionView) addProfile(profile *review.Profile) {
	const grantsShown = 100
	room := 4 * itemsShown
	v.Grants = firstAs(grantsShown, profile.Rights, func(grant review.Grant) grantView {
		rows := firstAs(min(room, itemsShown), grant.Rules, rowOf)
		room -= len(rows.Items)
		return grantView{grant, rows}
	})
	v.Maintainers, v.InstallModes = first(itemsUnfolded, profile.Maker.Maintainers), first(itemsUnfolded, profile.InstallModes)
	v.Privileges, v.Webhooks = first(itemsShown, profile.Privileges), first(itemsShown, profile.Webhooks)
	v.Images, v.Dependencies = first(itemsShown, profile.Images), first(itemsShown, profile.Dependencies)
	v.CRDs, v.APIServices = first(itemsShown, profile.CRDs), first(itemsShown, profile.APIServices)
}

// versionLink has no URL if it is not about a bundle.
type versionLink struct{ Label, URL string }

const linksShown = 5

func linksTo(catalogName string, pkg pending.Package) capped[versionLink] {
	links := firstAs(linksShown, pkg.Versions, func(version string) versionLink { return versionLink{Label: version} })
	for i := range min(len(links.Items), len(pkg.Bundles)) {
		links.Items[i].URL = versionURL(catalogName, pkg.Name, pkg.Bundles[i])
	}
	return links
}
