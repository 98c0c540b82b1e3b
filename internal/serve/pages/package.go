package pages

import (
	"cmp"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/lists"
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
	Catalog string
	Member  catalog.Member
	// Bundle is the one version that the page speaks of, and Card and About are its own. It is the one that was asked for, or else a channel's head.
	Bundle *catalog.Bundle
	// HeadOf is that channel.
	HeadOf   string
	Card     packageCard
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
	Held             []string
	Retained         capped[pending.Group]
	Why              explanation
	// OfVersion is about the version in the address, if any.
	OfVersion         *explanation
	Installs          installList
	Changes           packageChanges
	DeprecatedBundles capped[catalog.Deprecation]
}

// about is what a version says of itself.
type about struct {
	Provider    string
	Description template.HTML
	// Release is set only where one holds the whole package. Elsewhere it would name some other version.
	Release string
}

func packageName(request *http.Request) string { return nameIn(request, "package") }

func (s site) packagePage(w http.ResponseWriter, request *http.Request) {
	const channelsShown, retainedShown = 1000, 5
	c := s.daemon.Catalog(request.PathValue("catalog"))
	if c == nil {
		s.notFound(w, request, "catalog", request.PathValue("catalog"))
		return
	}
	member, served := c.Package(packageName(request))
	if !served {
		s.absentPackage(w, request, c, packageName(request))
		return
	}
	namespace, question := s.daemon.CatalogNamespace(c), explain.Question{Catalog: c.Name, Package: member.Name}
	source := lists.First(s.daemon.Status().Sources, func(source status.Source) bool { return source.Name == member.Source })
	view := packageView{
		frame: frame{Title: member.Name}, Catalog: c.Name, Member: member, Asked: request.URL.Query().Get("channel"),
		NamespaceGuessed: namespace == "", Published: c.Config.Publish.Repository != "", Held: heldOf(source, member.Name),
		Why: s.explanationOf(question), Changes: s.changesTo(c.Name, member.Name), DeprecatedBundles: deprecatedBundles(member.Package),
		OfVersion: s.versionAskedFor(request, c.Name, member.Name), Installs: installsOf(s.daemon.Installs(request.Context()), c.Name, member.Name, ""),
	}
	// What a source holds back has a note of its own.
	retained := slices.DeleteFunc(slices.Clone(view.Why.Retained), func(item pending.Item) bool { return item.SourceItem != "" })
	view.Retained = first(retainedShown, pending.Groups(retained))
	view.Channels = firstAs(channelsShown, view.Why.Channels, func(channel explain.Channel) channelRow {
		head := explain.Installed(member.Package, channel.Head)
		return channelRow{channel, cmp.Or(head.Version, head.Name), deprecationOf(member.Package, channel.Name, "")}
	})

	name := cmp.Or(view.Asked, view.OfVersion.likelyChannel(), member.DefaultChannel)
	channel := member.Channel(name)
	s.describe(&view, cmp.Or(channel, member.Channel(member.DefaultChannel)))
	if source.Type == config.TypeAppRegistry && len(retained) == 0 {
		view.About.Release = member.Release
	}
	if channel == nil {
		if i := slices.IndexFunc(view.Why.KeptOut, func(cause catalog.Absence) bool { return slices.Contains(cause.Channels, name) }); i >= 0 {
			view.AskedIsKeptOut = view.Why.KeptOut[i].Message
		}
		s.render(w, request, http.StatusNotFound, "package", view)
		return
	}
	view.Selected = &channelView{
		Name: name, Deprecation: deprecationOf(member.Package, name, ""), Head: channel.Head().Bundle,
		Versions: listVersions(member.Package, channel, view.Why.Answer), ClusterExtension: clusterExtension(member.Name, name, c.Name),
	}
	if !s.daemon.Unannounced(c) {
		view.Selected.Subscription = subscription(member.Name, name, c.Name, cmp.Or(namespace, "olm"))
	}
	s.render(w, request, http.StatusOK, "package", view)
}

// versionAskedFor returns nil unless the address has a version. That may be written as PACKAGE@VERSION.
func (s site) versionAskedFor(request *http.Request, catalogName, pkg string) *explanation {
	typed := shorten(strings.TrimSpace(request.URL.Query().Get("version")), 256)
	version := strings.TrimPrefix(strings.TrimPrefix(typed, catalogName+"/"), pkg+"@")
	if version == "" {
		return nil
	}
	return new(s.explanationOf(explain.Question{Catalog: catalogName, Package: pkg, Version: version}))
}

// likelyChannel returns the first channel that has the version or, failing that, that keeps it out. It is "" if there is none.
func (e *explanation) likelyChannel() string {
	if e == nil {
		return ""
	}
	having := lists.First(e.Channels, func(c explain.Channel) bool { return c.HasVersion })
	keepingOut := lists.First(e.Channels, func(c explain.Channel) bool { return c.KeepsOutVersion })
	return cmp.Or(having.Name, keepingOut.Name)
}

// describe chooses the version that the page speaks of. Of one that is not served, it tells only the number.
func (s site) describe(view *packageView, channel *catalog.Channel) {
	switch asked := view.OfVersion; {
	case asked == nil:
		view.Bundle, view.HeadOf = channel.Head().Bundle, channel.Name
	case asked.Served:
		view.Bundle = view.Member.Bundle(asked.Bundle)
	}
	if view.Bundle == nil {
		view.Card = cardOf(view.Catalog, view.Member, &catalog.Bundle{Version: view.OfVersion.Label()})
		return
	}
	view.Card = cardOf(view.Catalog, view.Member, view.Bundle)
	read, err := search.ReadAbout(view.Member.Package, view.Bundle)
	if err != nil {
		s.log.Warn("a page lacks its description", "package", view.Member.Name, "error", err)
	}
	view.About.Provider = read.Provider.Name
	if read.Description != "" && read.Description != view.Card.Summary {
		view.About.Description = renderDescription(read.Description)
	}
}
