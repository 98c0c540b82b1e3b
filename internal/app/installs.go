package app

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"catalogsync/internal/status"
)

// GraphsToJudgeBy implements Backend. It refuses a reply that lacks the blocks, by which a blocked version would pass for a sound one.
func (c *Client) GraphsToJudgeBy(ctx context.Context) ([]status.Graphs, error) {
	catalogs, err := decode[[]status.Graphs](c.send(ctx, http.MethodGet, "/api/v1/graphs?past=true", nil, quickReply))
	if err == nil && slices.ContainsFunc(catalogs, func(each status.Graphs) bool { return each.KeptOut == nil }) {
		return nil, errors.New("the daemon is of an earlier release, and does not say what its catalogs block; upgrade it")
	}
	return catalogs, err
}
