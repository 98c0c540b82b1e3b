package ociclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
)

// Empty pages use up almost none of limits.listSize, so that limit alone would not end an endless list.
const maxPages = 10_000

var (
	nextLink   = regexp.MustCompile(`<([^>]*)>[^<]*rel="?next\b`)
	errNotList = errors.New("the reply is not a list")
)

// Repositories returns the sorted names of the repositories in a namespace, with the namespace cut off.
func (c *Client) Repositories(ctx context.Context, namespace string) ([]string, error) {
	names, err := c.listedUnder(ctx, namespace)
	narrower := c.keyring.pathsUnder(namespace)
	// A registry that lists nothing to anonymous callers may still list to the logins that there are.
	if Refused(err) && len(narrower) > 0 && !c.keyring.covers(namespace) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	for _, path := range narrower {
		shown, err := c.shownTo(ctx, path)
		if err != nil {
			return nil, err
		}
		names = append(names, namesUnder(namespace, shown)...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// shownTo returns the repositories that the login for a path is for. If it may not list them, the path is taken to name one.
func (c *Client) shownTo(ctx context.Context, path string) ([]string, error) {
	all, pagesRead, err := c.catalog(ctx, path)
	if pagesRead == 0 && Refused(err) {
		return []string{path}, nil
	}
	return slices.DeleteFunc(all, func(repository string) bool { return !strings.HasPrefix(repository, path) }), err
}

// listedUnder returns the names that the namespace's own login can see.
func (c *Client) listedUnder(ctx context.Context, namespace string) ([]string, error) {
	all, pagesRead, err := c.catalog(ctx, namespace)
	if err != nil && (pagesRead > 0 || !Refused(err)) {
		return nil, err
	}
	names := namesUnder(namespace, all)
	// Quay's catalog lists only the repositories that a user was granted. The public ones come from its own API.
	if c.isQuay() || len(names) == 0 {
		// If the catalog was refused because of a bad login, going on would make the private repositories look deleted.
		if err != nil {
			if err := c.CheckLogin(ctx); err != nil {
				return nil, err
			}
		}
		public, pagesRead, quayErr := c.quayRepositories(ctx, namespace)
		switch {
		case quayErr == nil:
			names, err = append(names, namesUnder(namespace, public)...), nil
		case pagesRead > 0 || (!Refused(quayErr) && !errors.Is(quayErr, errNotList)):
			return nil, quayErr
		}
	}
	if reply, refused := errors.AsType[registryError](err); refused && errors.Is(err, ErrDenied) && c.keyring.covers(namespace) && !c.LoginUnverifiable() {
		err = c.redact(fmt.Errorf("the login works, but may not list repositories: %w", reply.reply))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; if the registry does not list its repositories, name them under `repositories`", err)
	}
	return names, nil
}

func namesUnder(namespace string, repositories []string) []string {
	var names []string
	for _, repository := range repositories {
		if name, inside := strings.CutPrefix(repository, namespace+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

// catalog lists the registry's repositories with the logins for a path.
func (c *Client) catalog(ctx context.Context, path string) ([]string, int, error) {
	list := func(wanted scope) ([]string, int, error) {
		return readList[string](ctx, c, c.session(wanted), "/v2/_catalog", "repositories")
	}
	if c.catalogWantsBasic(ctx, path) {
		return list(scope{path: path, basic: true})
	}
	all, pagesRead, err := list(scope{path: path, access: catalogAccess})
	if _, wasLoggedIn := errors.AsType[registryError](err); pagesRead == 0 && Refused(err) && !wasLoggedIn {
		// Quay does not know this scope, and accepts a token that has none.
		return list(scope{path: path, access: noAccess})
	}
	return all, pagesRead, err
}

// quayRepositories lists the public repositories of a namespace's organization. It sends no credentials.
func (c *Client) quayRepositories(ctx context.Context, namespace string) ([]string, int, error) {
	organization, _, _ := strings.Cut(namespace, "/")
	query := url.Values{"namespace": {organization}, "public": {"true"}}
	found, pagesRead, err := readList[struct{ Name string }](ctx, c, httpclient.NewClient(c.base), "/api/v1/repository?"+query.Encode(), "repositories")
	var names []string
	for _, repository := range found {
		names = append(names, organization+"/"+repository.Name)
	}
	return names, pagesRead, err
}

// Tags returns a repository's tags, sorted. A repository that does not exist has none.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	tags, pagesRead, err := readList[string](ctx, c, c.repositorySession(repository), "/v2/"+repository+"/tags/list", "tags")
	if pagesRead == 0 && errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	slices.Sort(tags)
	return slices.Compact(tags), err
}

// readList joins the items under a key from every page of a list, and says how many pages it read.
//
// remote.List and remote.Catalog cannot do this safely. They bound neither the size nor the number
// of pages, take any JSON object for an empty list, and follow a "next" field in the body to any host.
// They also fail on a link that names another host, as a registry behind a proxy may send,
// and they cannot read Quay's own list.
func readList[T any](ctx context.Context, c *Client, session *http.Client, firstPage, key string) ([]T, int, error) {
	var all []T
	seen := map[string]bool{}
	bytesLeft := c.options.Limits.ListSize
	for target := firstPage; target != ""; {
		if seen[target] || len(seen) == maxPages {
			return nil, len(seen), fmt.Errorf("the registry's pages of %s do not end", key)
		}
		response, err := c.get(ctx, session, target, nil)
		if err != nil {
			return nil, len(seen), err
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, int64(bytesLeft)+1))
		response.Body.Close()
		bytesLeft -= limit.Bytes(len(body))
		if bytesLeft < 0 {
			err = limit.Exceeded("listSize", c.options.Limits.ListSize)
		}
		var page map[string]json.RawMessage
		var items []T
		if err == nil && (json.Unmarshal(body, &page) != nil || json.Unmarshal(page[key], &items) != nil) {
			err = errNotList
		}
		var next string
		if err == nil {
			next, err = nextPage(*response.Request.URL, response.Header, page["next_page"])
		}
		if err != nil {
			return nil, len(seen), c.redact(fmt.Errorf("GET %s: %w", response.Request.URL, err))
		}
		all = append(all, items...)
		seen[target] = true
		target = next
	}
	return all, len(seen), nil
}

// nextPage returns the path and query of the next page, from a Link header or Quay's token, or "" after the last.
// A link's host is ignored, so that paging never leaves the registry.
func nextPage(current url.URL, header http.Header, quayToken json.RawMessage) (string, error) {
	if link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		next, err := current.Parse(link[1])
		if err != nil {
			return "", err
		}
		return "/" + strings.TrimLeft(next.RequestURI(), "/"), nil
	}
	var token string
	if quayToken != nil && json.Unmarshal(quayToken, &token) != nil {
		return "", errNotList
	}
	if token == "" {
		return "", nil
	}
	query := current.Query()
	query.Set("next_page", token)
	current.RawQuery = query.Encode()
	return current.RequestURI(), nil
}
