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

	"catalogsync/internal/limit"
)

const (
	catalogScope = "registry:catalog:*"
	// Empty pages cost next to nothing of limits.listSize, so that alone would not end an endless list.
	maxPages = 10_000
)

var nextLink = regexp.MustCompile(`<([^>]*)>[^<]*rel="?next\b`)

// Repositories returns the sorted names under a namespace, without it.
func (c *Client) Repositories(ctx context.Context, namespace string) ([]string, error) {
	all, pages, err := c.catalog(ctx)
	if err != nil && (pages > 0 || !refused(err)) {
		return nil, err
	}
	names := under(namespace, all)
	// Quay's catalog has only what a user was granted, and its own API only what is public.
	if quay := strings.HasSuffix(c.challenge.Parameters["realm"], "/v2/auth"); quay || len(names) == 0 {
		// A refused login must show as such, and not as a namespace that has only public repositories.
		if err != nil {
			if err := c.CheckLogin(ctx); err != nil {
				return nil, err
			}
		}
		public, pages, quayErr := c.quayRepositories(ctx, namespace)
		switch {
		case quayErr == nil:
			names, err = append(names, under(namespace, public)...), nil
		case pages > 0 || (!refused(quayErr) && !errors.Is(quayErr, errNoList)):
			return nil, quayErr
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w; if the registry does not list its repositories, name them under `repositories`", err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func under(namespace string, repositories []string) []string {
	var names []string
	for _, repository := range repositories {
		if name, inside := strings.CutPrefix(repository, namespace+"/"); inside {
			names = append(names, name)
		}
	}
	return names
}

func (c *Client) catalog(ctx context.Context) ([]string, int, error) {
	first := request{target: "/v2/_catalog", scope: catalogScope}
	// Quay knows no such scope, and takes a token that has none.
	if _, err := c.authorized(ctx, catalogScope); refused(err) {
		first.scope = ""
	}
	return list[string](ctx, c, first, "repositories")
}

func (c *Client) quayRepositories(ctx context.Context, namespace string) ([]string, int, error) {
	organization, _, _ := strings.Cut(namespace, "/")
	query := url.Values{"namespace": {organization}, "public": {"true"}}
	found, pages, err := list[struct{ Name string }](ctx, c, request{target: "/api/v1/repository?" + query.Encode(), public: true}, "repositories")
	var names []string
	for _, repository := range found {
		names = append(names, organization+"/"+repository.Name)
	}
	return names, pages, err
}

// Tags returns a repository's tags, sorted.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	tags, pages, err := list[string](ctx, c, request{target: "/v2/" + repository + "/tags/list", scope: c.scope(repository)}, "tags")
	if pages == 0 && errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	slices.Sort(tags)
	return slices.Compact(tags), err
}

// list joins the items under a key from every page, and says how many pages it read.
func list[T any](ctx context.Context, c *Client, r request, key string) ([]T, int, error) {
	var all []T
	seen := map[string]bool{}
	left := c.options.Limits.ListSize
	for r.method = http.MethodGet; r.target != ""; {
		if seen[r.target] || len(seen) == maxPages {
			return nil, len(seen), fmt.Errorf("the registry's pages of %s do not end", key)
		}
		response, err := c.do(ctx, r, http.StatusOK)
		if err != nil {
			return nil, len(seen), err
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, int64(left)+1))
		response.Body.Close()
		if left -= limit.Bytes(len(body)); left < 0 {
			err = limit.Exceeded("listSize", c.options.Limits.ListSize)
		}
		var page map[string]json.RawMessage
		var items []T
		if err == nil && (json.Unmarshal(body, &page) != nil || json.Unmarshal(page[key], &items) != nil) {
			err = errNoList
		}
		var next string
		if err == nil {
			next, err = nextPage(*response.Request.URL, response.Header, page["next_page"])
		}
		if err != nil {
			return nil, len(seen), c.redact(fmt.Errorf("GET %s: %w", response.Request.URL, err))
		}
		all, seen[r.target], r.target = append(all, items...), true, next
	}
	return all, len(seen), nil
}

// nextPage follows a Link header or Quay's token. Only a link's path and query count, so paging never leaves the registry.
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
		return "", errNoList
	}
	if token == "" {
		return "", nil
	}
	query := current.Query()
	query.Set("next_page", token)
	current.RawQuery = query.Encode()
	return current.RequestURI(), nil
}
