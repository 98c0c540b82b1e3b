package grpcserver

import (
	"context"
	"iter"
	"slices"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
)

// registry answers as `opm serve` does, in a fixed order.
type registry struct {
	api.UnimplementedRegistryServer
}

// place is an entry of a package's channel.
type place struct {
	pkg     *catalog.Package
	channel *catalog.Channel
	catalog.Entry
}

func snapshotOf(ctx context.Context) *catalog.Snapshot {
	return ctx.Value(snapshotKey{}).(*catalog.Snapshot)
}

func places(ctx context.Context) iter.Seq[place] {
	return func(yield func(place) bool) {
		for _, member := range snapshotOf(ctx).Packages() {
			for i, channel := range member.Channels {
				for _, entry := range channel.Entries {
					if !yield(place{member.Package, &member.Channels[i], entry}) {
						return
					}
				}
			}
		}
	}
}

func (p place) isHead() bool { return p.Name == p.channel.Head().Name }

func (p place) channelEntry(replaces string) *api.ChannelEntry {
	return &api.ChannelEntry{PackageName: p.pkg.Name, ChannelName: p.channel.Name, BundleName: p.Name, Replaces: replaces}
}

type apiQuery interface {
	GetGroup() string
	GetVersion() string
	GetKind() string
}

func (p place) provides(query apiQuery) bool {
	return slices.Contains(p.Bundle.Provides, catalog.GVK{Group: query.GetGroup(), Version: query.GetVersion(), Kind: query.GetKind()})
}

func noProvider(query apiQuery) error {
	return status.Errorf(codes.NotFound, "nothing provides %s/%s %s", query.GetGroup(), query.GetVersion(), query.GetKind())
}

func findPackage(ctx context.Context, name string) (*catalog.Package, error) {
	member, found := snapshotOf(ctx).Package(name)
	if !found {
		return nil, status.Errorf(codes.NotFound, "package %q not found", name)
	}
	return member.Package, nil
}

// unreadableError keeps paths and causes from the client, which may try again, since a repair is on its way.
type unreadableError struct {
	bundle string
	error
}

func (e unreadableError) GRPCStatus() *status.Status {
	return status.Newf(codes.Unavailable, "bundle %q is being rebuilt", e.bundle)
}

// bundle returns a single bundle, which like opm's has no replaces or skips.
func (p place) bundle() (*api.Bundle, error) {
	bundle, err := decodeEntry(p.Entry)
	if err != nil {
		return nil, unreadableError{p.Name, err}
	}
	bundle.PackageName, bundle.ChannelName, bundle.SkipRange = p.pkg.Name, p.channel.Name, p.SkipRange
	bundle.Deprecation = deprecation(p.pkg, "", p.Name)
	return bundle, nil
}

// deprecation returns that of a channel, of a bundle or, with neither name, of the package. It is nil if there is none.
func deprecation(pkg *catalog.Package, channel, bundle string) *api.Deprecation {
	if d, found := lists.Find(pkg.Deprecations, func(d catalog.Deprecation) bool { return d.Channel == channel && d.Bundle == bundle }); found {
		return &api.Deprecation{Message: d.Message}
	}
	return nil
}

// firstIn returns the first bundle of a channel that matches. The head comes first.
func firstIn(ctx context.Context, pkgName, channelName string, match func(catalog.Entry) bool) (*api.Bundle, error) {
	pkg, err := findPackage(ctx, pkgName)
	if err != nil {
		return nil, err
	}
	channel := pkg.Channel(channelName)
	if channel == nil {
		return nil, status.Errorf(codes.NotFound, "package %q has no channel %q", pkgName, channelName)
	}
	if i := slices.IndexFunc(channel.Entries, match); i >= 0 {
		return place{pkg, channel, channel.Entries[i]}.bundle()
	}
	return nil, status.Errorf(codes.NotFound, "no such bundle in package %q, channel %q", pkgName, channelName)
}

func (registry) ListPackages(_ *api.ListPackageRequest, stream api.Registry_ListPackagesServer) error {
	for _, member := range snapshotOf(stream.Context()).Packages() {
		if err := stream.Send(&api.PackageName{Name: member.Name}); err != nil {
			return err
		}
	}
	return nil
}

func (registry) GetPackage(ctx context.Context, request *api.GetPackageRequest) (*api.Package, error) {
	pkg, err := findPackage(ctx, request.GetName())
	if err != nil {
		return nil, err
	}
	reply := &api.Package{Name: pkg.Name, DefaultChannelName: pkg.DefaultChannel, Deprecation: deprecation(pkg, "", "")}
	for _, channel := range pkg.Channels {
		reply.Channels = append(reply.Channels, &api.Channel{Name: channel.Name, CsvName: channel.Head().Name, Deprecation: deprecation(pkg, channel.Name, "")})
	}
	return reply, nil
}

func (registry) ListBundles(_ *api.ListBundlesRequest, stream api.Registry_ListBundlesServer) error {
	for p := range places(stream.Context()) {
		message, err := encodeEntry(p.pkg, p.channel.Name, p.Entry)
		if err != nil {
			return unreadableError{p.Name, err}
		}
		if err := stream.SendMsg(message); err != nil {
			return err
		}
	}
	return nil
}

func (registry) GetBundle(ctx context.Context, request *api.GetBundleRequest) (*api.Bundle, error) {
	return firstIn(ctx, request.GetPkgName(), request.GetChannelName(), func(e catalog.Entry) bool { return e.Name == request.GetCsvName() })
}

func (registry) GetBundleForChannel(ctx context.Context, request *api.GetBundleInChannelRequest) (*api.Bundle, error) {
	return firstIn(ctx, request.GetPkgName(), request.GetChannelName(), func(catalog.Entry) bool { return true })
}

func (registry) GetBundleThatReplaces(ctx context.Context, request *api.GetReplacementRequest) (*api.Bundle, error) {
	return firstIn(ctx, request.GetPkgName(), request.GetChannelName(), func(e catalog.Entry) bool { return e.Supersedes(request.GetCsvName()) })
}

func (registry) GetDefaultBundleThatProvides(ctx context.Context, request *api.GetDefaultProviderRequest) (*api.Bundle, error) {
	for p := range places(ctx) {
		if p.channel.Name == p.pkg.DefaultChannel && p.isHead() && p.provides(request) {
			return p.bundle()
		}
	}
	return nil, noProvider(request)
}

type entryStream interface{ Send(*api.ChannelEntry) error }

// sendEntries sends what match returns for each place, and returns notFound if that is nothing at all.
func sendEntries(ctx context.Context, stream entryStream, notFound error, match func(place) []*api.ChannelEntry) error {
	result := notFound
	for p := range places(ctx) {
		for _, entry := range match(p) {
			result = stream.Send(entry)
			if result != nil {
				return result
			}
		}
	}
	return result
}

func (registry) GetChannelEntriesThatReplace(request *api.GetAllReplacementsRequest, stream api.Registry_GetChannelEntriesThatReplaceServer) error {
	return sendEntries(stream.Context(), stream, status.Errorf(codes.NotFound, "nothing replaces %q", request.GetCsvName()), func(p place) []*api.ChannelEntry {
		if !p.Supersedes(request.GetCsvName()) {
			return nil
		}
		return []*api.ChannelEntry{p.channelEntry(p.Replaces)}
	})
}

func (registry) GetChannelEntriesThatProvide(request *api.GetAllProvidersRequest, stream api.Registry_GetChannelEntriesThatProvideServer) error {
	return sendEntries(stream.Context(), stream, noProvider(request), func(p place) []*api.ChannelEntry {
		if !p.provides(request) {
			return nil
		}
		return p.edges(func(string) bool { return true })
	})
}

func (registry) GetLatestChannelEntriesThatProvide(request *api.GetLatestProvidersRequest, stream api.Registry_GetLatestChannelEntriesThatProvideServer) error {
	return sendEntries(stream.Context(), stream, noProvider(request), func(p place) []*api.ChannelEntry {
		if !p.isHead() || !p.provides(request) {
			return nil
		}
		return p.edges(func(skipped string) bool { return p.channel.Entry(skipped) != nil })
	})
}

// edges returns an entry for the replaces edge, and one for each wanted skip.
func (p place) edges(wanted func(skipped string) bool) []*api.ChannelEntry {
	entries := []*api.ChannelEntry{p.channelEntry(p.Replaces)}
	for _, skipped := range p.Skips {
		if skipped != p.Replaces && wanted(skipped) {
			entries = append(entries, p.channelEntry(skipped))
		}
	}
	return entries
}
