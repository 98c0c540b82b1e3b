package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrNotPublic means that a transport with Options.PublicOnly has refused to send a request.
var ErrNotPublic = errors.New("is not a public address")

var (
	// special has the ranges that netip takes for global unicast, and that are not on the internet or can lead off it.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("2002::/16"),
	}
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 is how a cluster that has only IPv6 reaches an IPv4 address, which is in the last four bytes.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	isSpecial := slices.ContainsFunc(special, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	return address.IsGlobalUnicast() && !address.IsPrivate() && !isSpecial && (address.Is4() || globalIPv6.Contains(address))
}

func requirePublic(address netip.Addr) error {
	if !isPublic(address) {
		return fmt.Errorf("%s %w", address, ErrNotPublic)
	}
	return nil
}

// publicOnly reaches public addresses and no others. It is below the client, so it sees each redirect and each request for a token.
type publicOnly struct {
	// direct checks the very address that it dials, so a name cannot resolve to another after the check.
	direct *http.Transport
	// proxied dials only the proxy, which the admin chose and which may be private.
	proxied *http.Transport
	lookUp  func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

func newPublicOnly(base *http.Transport) *publicOnly {
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return requirePublic(dialled.Addr())
	}}
	direct := base.Clone()
	direct.Proxy, direct.DialContext = nil, dialer.DialContext
	return &publicOnly{direct, base, net.DefaultResolver.LookupNetIP}
}

func (p *publicOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	proxy, err := p.proxied.Proxy(request)
	if err == nil && proxy == nil {
		return p.direct.RoundTrip(request)
	}
	if err := p.checkName(request.Context(), request.URL.Hostname()); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	return p.proxied.RoundTrip(request)
}

// checkName stands in for the check at dial time, which a proxy takes from us.
// Many networks with a proxy resolve only their own names, so a name that is unknown here is left to the proxy.
func (p *publicOnly) checkName(ctx context.Context, host string) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return requirePublic(address)
	}
	// A proxy may complete a short name, and may read one such as 127.1 as an address.
	labels := strings.Split(strings.TrimSuffix(strings.ToLower(host), "."), ".")
	last := labels[len(labels)-1]
	if len(labels) == 1 || last < "a" || slices.Contains([]string{"localhost", "local", "internal", "svc"}, last) {
		return fmt.Errorf("%s %w", host, ErrNotPublic)
	}
	addresses, err := p.lookUp(ctx, "ip", host)
	if failure, isDNS := errors.AsType[*net.DNSError](err); isDNS && failure.IsNotFound {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot tell whether %s has a public address: %w", host, err)
	}
	for _, address := range addresses {
		if err := requirePublic(address); err != nil {
			return err
		}
	}
	return nil
}

func (p *publicOnly) CloseIdleConnections() {
	p.direct.CloseIdleConnections()
	p.proxied.CloseIdleConnections()
}
