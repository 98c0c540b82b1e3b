package harness

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Client is a connection to a registry server, with OLM's default limits.
type Client struct {
	api.RegistryClient
	Conn       *grpc.ClientConn
	t          testing.TB
	byMetadata bool
}

// Dial connects to an address. The authority, if not empty, is the host name that OLM would have dialled.
func Dial(t testing.TB, address, authority string) *Client {
	t.Helper()
	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()}
	if authority != "" {
		options = append(options, grpc.WithAuthority(authority))
	}
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Client{RegistryClient: api.NewRegistryClient(conn), Conn: conn, t: t}
}

// Dial connects to one of the daemon's catalogs, by its Service's name.
func (d *Daemon) Dial(catalog string) *Client { return Dial(d.t, d.GRPC, catalog+".olm.svc:50051") }

// Packages returns the names that a catalog serves, over a new connection.
func (d *Daemon) Packages(catalog string) []string {
	d.t.Helper()
	client := d.Dial(catalog)
	defer client.Conn.Close()
	return client.Packages()
}

// Head returns the head of a package's default channel, or "" if the package is not served.
func (d *Daemon) Head(catalog, name string) string {
	d.t.Helper()
	client := d.Dial(catalog)
	defer client.Conn.Close()
	pkg, _ := client.GetPackage(d.t.Context(), &api.GetPackageRequest{Name: name})
	for _, channel := range pkg.GetChannels() {
		if channel.Name == pkg.DefaultChannelName {
			return channel.CsvName
		}
	}
	return ""
}

// Drain reads a stream to its end.
func Drain[T any, Stream interface{ Recv() (*T, error) }](stream Stream, err error) ([]*T, error) {
	var all []*T
	for err == nil {
		var message *T
		if message, err = stream.Recv(); err == nil {
			all = append(all, message)
		}
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

// Packages returns the sorted result of ListPackages.
func (c *Client) Packages() []string {
	c.t.Helper()
	packages, err := Drain(c.ListPackages(c.t.Context(), &api.ListPackageRequest{}))
	Check(c.t, err)
	var names []string
	for _, pkg := range packages {
		names = append(names, pkg.Name)
	}
	slices.Sort(names)
	return names
}

// Bundles returns the result of ListBundles.
func (c *Client) Bundles() []*api.Bundle {
	c.t.Helper()
	bundles, err := Drain(c.ListBundles(c.t.Context(), &api.ListBundlesRequest{}))
	Check(c.t, err)
	return bundles
}
