package pages

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/search"
	"catalogsync/internal/status"
)

type channelRow struct {
	explain.Channel
	HeadVersion, Deprecation string
}

// channelView is the one channel that the page shows whole.
type channelView struct {
	Name, Deprecation string
	Head              *catalog.Bundle
	Versions          versionList
	// Subscription is empty if the catalog has no CatalogSource.
	Subscription, ClusterExtension string
}

type packageView struct {
	frame
	Catalog  string
	Card     packageCard
	Member   catalog.Member
	About    about
	Channels capped[channelRow]
	// Asked is the channel in the address, if any. Selected is nil if the package has no such channel.
	Asked    string
	Selected *channelView
	// AskedIsKeptOut says why the package has no such channel, if its source has.
	AskedIsKeptOut string
	// NamespaceGuessed is set when the Subscription's sourceNamespace is only OLM's usual one.
	NamespaceGuessed bool
	Published        bool
	Held             []status.HeldRemoval
	Retained         capped[pending.Group]
	Why              explanation
	// OfVersion is about the version in the address, if any.
	OfVersion         *explanation
	Revisions         []revision
	DeprecatedBundles capped[catalog.Deprecation]
}

func packageName(request *http.Request) string { return nameIn(request, "package") }

func (s site) packagePage(w http.ResponseWriter, request *http.Request) {
	const channelsShown, retainedShown = 1000, 5
	c := s.daemon.Catalog(request.PathValue("catalog"))
	if c == nil {
		s.notFound(w, "catalog", request.PathValue("catalog"))
		return
	}
	member, served := c.Package(packageName(request))
	if !served {
		s.absentPackage(w, request, c, packageName(request))
		return
	}
	namespace, question := s.daemon.CatalogNamespace(c), explain.Question{Catalog: c.Name, Package: member.Name}
	view := packageView{
		frame: frame{Title: member.Name}, Catalog: c.Name, Card: cardOf(c.Name, member), Member: member, Asked: request.URL.Query().Get("channel"),
		NamespaceGuessed: namespace == "", Published: c.Config.Publish.Repository != "", Held: heldOf(s.daemon.Status(), member.Source, member.Name),
		Why: s.explanationOf(question), Revisions: s.changesTo(c.Name, member.Name), DeprecatedBundles: deprecatedBundles(member.Package),
	}
	// What a source holds back has a note of its own.
	retained := slices.DeleteFunc(slices.Clone(view.Why.Retained), func(item pending.Item) bool { return item.SourceItem != "" })
	view.Retained = first(retainedShown, pending.Groups(retained))
	read, err := search.ReadAbout(member.Package)
	view.About = about{read.Provider.Name, shorten(read.Description, 20_000)}
	if err != nil {
		s.log.Warn("a page lacks its description", "package", member.Name, "error", err)
	}
	view.Channels = firstAs(channelsShown, view.Why.Channels, func(channel explain.Channel) channelRow {
		head := explain.Installed(member.Package, channel.Head)
		return channelRow{channel, cmp.Or(head.Version, head.Name), deprecationOf(member.Package, channel.Name, "")}
	})

	name := cmp.Or(view.Asked, member.DefaultChannel)
	question.Version = shorten(strings.TrimSpace(request.URL.Query().Get("version")), 256)
	if question.Version != "" {
		view.OfVersion = new(s.explanationOf(question))
		if i := slices.IndexFunc(view.OfVersion.Channels, func(c explain.Channel) bool { return c.HasVersion }); i >= 0 && view.Asked == "" {
			name = view.OfVersion.Channels[i].Name
		}
	}
	channel := member.Channel(name)
	if channel == nil {
		if i := slices.IndexFunc(view.Why.KeptOut, func(cause catalog.Absence) bool { return slices.Contains(cause.Channels, name) }); i >= 0 {
			view.AskedIsKeptOut = view.Why.KeptOut[i].Message
		}
		s.render(w, http.StatusNotFound, "package", view)
		return
	}
	view.Selected = &channelView{
		Name: name, Deprecation: deprecationOf(member.Package, name, ""), Head: channel.Head().Bundle,
		Versions: listVersions(member.Package, channel, view.Why.Answer), ClusterExtension: clusterExtension(member.Name, name, c.Name),
	}
	if !s.daemon.Unannounced(c) {
		view.Selected.Subscription = subscription(member.Name, name, c.Name, cmp.Or(namespace, "olm"))
	}
	s.render(w, http.StatusOK, "package", view)
}
