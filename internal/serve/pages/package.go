package pages

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/catalog"
	"catalogsync/sync"
)

type channelView struct {
	Name        string
	Default     bool
	Bundles     int
	Graph       drawing
	Deprecation string
}

type packageView struct {
	frame
	Catalog  string
	Card     packageCard
	Member   catalog.Member
	Head     *catalog.Bundle
	About    about
	Channels capped[channelView]
	Selected string
	// Subscription is empty if the catalog has no CatalogSource.
	Subscription string
	// NamespaceGuessed is set when the Subscription's sourceNamespace is only OLM's usual one.
	NamespaceGuessed  bool
	Revisions         []revision
	DeprecatedBundles capped[catalog.Deprecation]
	Why               explanation
}

// packageName undoes packageURL.
func packageName(request *http.Request) string {
	return strings.TrimSuffix(request.PathValue("package"), "/")
}

// member answers the request itself if there is no such package.
func (s site) member(w http.ResponseWriter, request *http.Request) (*sync.Catalog, catalog.Member, bool) {
	c := s.daemon.Catalog(request.PathValue("catalog"))
	if c == nil {
		s.notFound(w, "catalog", request.PathValue("catalog"), clues{})
		return nil, catalog.Member{}, false
	}
	name := packageName(request)
	member, found := c.Package(name)
	if !found {
		s.absentPackage(w, c, name)
	}
	return c, member, found
}

func (s site) packagePage(w http.ResponseWriter, request *http.Request) {
	const channelsShown, revisionsShown = 50, 5
	c, member, found := s.member(w, request)
	if !found {
		return
	}
	namespace := s.daemon.CatalogNamespace(c)
	view := packageView{
		frame: frame{Title: member.Name}, Catalog: c.Name, Card: cardOf(c.Name, member), Member: member, Head: headOf(member.Package),
		Selected: member.DefaultChannel, NamespaceGuessed: namespace == "", DeprecatedBundles: deprecatedBundles(member.Package),
		Revisions: s.revisionsOf([]string{c.Name}, revisionsShown, 1, func(name string) bool { return name == member.Name }).Items,
	}
	view.Why = s.explanationOf(c.Name, member.Name)
	if asked := request.URL.Query().Get("channel"); member.Channel(asked) != nil {
		view.Selected = asked
	}
	if !s.daemon.Unannounced(c) {
		view.Subscription = subscription(member.Name, view.Selected, c.Name, cmp.Or(namespace, "olm"))
	}
	var err error
	if view.About, err = readAbout(member.Package); err != nil {
		s.log.Warn("a page lacks its description", "package", member.Name, "error", err)
	}

	others := slices.DeleteFunc(slices.Clone(member.Channels), func(channel catalog.Channel) bool { return channel.Name == member.DefaultChannel })
	channels := first(channelsShown, slices.Insert(others, 0, *member.Channel(member.DefaultChannel)))
	view.Channels.More = channels.More
	for _, channel := range channels.Items {
		view.Channels.Items = append(view.Channels.Items, channelView{
			Name: channel.Name, Default: channel.Name == member.DefaultChannel, Bundles: len(channel.Entries),
			Graph:       drawGraph(channel, member.Bundles).markDeprecated(member.Package).markKeptOut(channel.Name, view.Why.KeptOut),
			Deprecation: deprecationOf(member.Package, channel.Name, ""),
		})
	}
	s.render(w, http.StatusOK, "package", view)
}

const subscriptionText = `apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: %s
spec:
  name: %s
  channel: %s
  source: %s
  sourceNamespace: %s`

func subscription(pkg, channel, source, namespace string) string {
	return fmt.Sprintf(subscriptionText, scalar(objectName(pkg)), scalar(pkg), scalar(channel), scalar(source), scalar(namespace))
}

// scalar quotes all but plain words, so that YAML reads 4.10 and "no" as text, and no name adds a field.
// It escapes what a shell would expand as well, since the text is often pasted into a here-document.
func scalar(text string) string {
	plain, _ := regexp.MatchString(`^[a-z][a-z0-9.-]*$`, text)
	if plain && !slices.Contains([]string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, text) {
		return text
	}
	return strings.NewReplacer("$", `\x24`, "`", `\x60`, `\\`, `\x5c`).Replace(strconv.QuoteToASCII(text))
}

// objectName makes a name that the API server accepts.
func objectName(pkg string) string {
	if len(validation.IsDNS1123Subdomain(pkg)) == 0 {
		return pkg
	}
	words := strings.FieldsFunc(strings.ToLower(pkg), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return cmp.Or(strings.Join(words, "-"), "operator")
}
