package pages

import (
	"net/http"
	"strconv"
)

// pager says where a page stands among the pages of a list.
type pager struct {
	Total, Page, Pages int
	// Previous and Next are empty at the ends.
	Previous, Next string
}

func pageNumber(request *http.Request) int {
	page, _ := strconv.Atoi(request.URL.Query().Get("page")) // What is no number means the first.
	return page
}

// paginate returns the page that is nearest to the one asked for.
func paginate[T any](items []T, asked, perPage int, urlOf func(page int) string) ([]T, pager) {
	p := pager{Total: len(items), Pages: max(1, (len(items)+perPage-1)/perPage)}
	p.Page = min(max(asked, 1), p.Pages)
	if p.Page > 1 {
		p.Previous = urlOf(p.Page - 1)
	}
	if p.Page < p.Pages {
		p.Next = urlOf(p.Page + 1)
	}
	return first(perPage, items[(p.Page-1)*perPage:]).Items, p
}
