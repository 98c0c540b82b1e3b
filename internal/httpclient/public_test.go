package httpclient

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestWhichAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		false: "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.0.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::a00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: fd00::1 fe80::1%eth0 fec0::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := isPublic(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s: public is %t", address, got)
			}
		}
	}
}

func getThrough(t *testing.T, transport http.RoundTripper, address string) error {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := NewClient(transport).Do(request)
	if err == nil {
		response.Body.Close()
	}
	return err
}

func countingServer(t *testing.T, handle http.HandlerFunc) (*httptest.Server, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server, &requests
}

func TestPublicOnlyDialsNoOtherAddress(t *testing.T) {
	server, requests := countingServer(t, func(http.ResponseWriter, *http.Request) {})
	attempts := 0
	transport := New(Options{Timeout: time.Minute, PublicOnly: true, Wrap: func(next http.RoundTripper) http.RoundTripper {
		return RoundTripFunc(func(r *http.Request) (*http.Response, error) {
			attempts++
			return next.RoundTrip(r)
		})
	}})
	if err := transport.Refresh(); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		if err := getThrough(t, transport, address); !errors.Is(err, ErrNotPublic) {
			t.Errorf("%s: %v", address, err)
		}
	}
	if requests.Load() != 0 || attempts != 2 {
		t.Errorf("%d requests arrived, in %d attempts", requests.Load(), attempts)
	}
}

// The proxy answers every request itself, and the names are looked up in a table, so nothing leaves loopback.
func TestPublicOnlyBehindAProxy(t *testing.T) {
	inside, reachedInside := countingServer(t, func(http.ResponseWriter, *http.Request) {})
	proxy, proxied := countingServer(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	transport := newPublicOnly(&http.Transport{Proxy: func(r *http.Request) (*url.URL, error) {
		if r.URL.Host == inside.Listener.Addr().String() {
			return nil, nil
		}
		return url.Parse(proxy.URL)
	}})
	defer transport.CloseIdleConnections()
	transport.lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		switch public := netip.MustParseAddr("1.1.1.1"); host {
		case "public.test":
			return []netip.Addr{public}, nil
		case "mixed.test":
			return []netip.Addr{public, netip.MustParseAddr("127.0.0.1")}, nil
		}
		return nil, &net.DNSError{IsNotFound: host != "failing.test"}
	}
	for address, want := range map[string]struct {
		isAllowed bool
		proxied   int32
	}{
		"public.test": {true, 1}, "unknown.test": {true, 1},
		"mixed.test": {}, "failing.test": {}, "short": {}, "127.1": {}, "[::1]": {}, "registry.ns.svc": {},
		"public.test/?to=http://mixed.test": {false, 1}, "public.test/?to=" + inside.URL: {false, 1},
	} {
		err := getThrough(t, transport, "http://"+address)
		if got := proxied.Swap(0); (err == nil) != want.isAllowed || got != want.proxied {
			t.Errorf("%s: the proxy got %d requests, and the error is %v", address, got, err)
		}
	}
	if reachedInside.Load() != 0 {
		t.Error("a redirect reached a private address")
	}
}
