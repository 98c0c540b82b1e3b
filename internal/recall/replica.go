package recall

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"catalogsync/internal/build"
	"catalogsync/internal/memory"
)

// Route is where a daemon serves a catalog's record to another replica.
const Route = "/api/v1/catalogs/{name}/memory"

const (
	// connectTimeout is short, since a NetworkPolicy drops what it refuses.
	connectTimeout = 3 * time.Second
	replicaTimeout = time.Minute
)

// replicaClient goes through no proxy, which would be meant for registries, and follows no redirect.
var replicaClient = &http.Client{
	Timeout:       replicaTimeout,
	Transport:     &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// fromReplica returns nil if the replica has nothing to tell of the catalog.
func (r *restorer) fromReplica(ctx context.Context, c *build.Catalog, replica netip.AddrPort) (*memory.Catalog, error) {
	address := url.URL{Scheme: "http", Host: replica.String(), Path: strings.Replace(Route, "{name}", c.Name, 1)}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := replicaClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, nil
	} else if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	record, err := decode(response.Body)
	if err != nil {
		return nil, fmt.Errorf("its record is unreadable: %w", err)
	}
	r.takeCarried(c, record)
	return r.restore(c, &record.Stages[len(record.Stages)-1], func(string) bool { return true }), nil
}
