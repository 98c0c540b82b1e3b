package app

import (
	"context"
	"errors"
	"slices"

	"catalogsync/internal/status"
)

// GraphsToJudgeBy is Backend.Graphs for judging installs. It refuses a reply that lacks the blocks, by which a blocked version would pass for a sound one.
func GraphsToJudgeBy(ctx context.Context, backend Backend) ([]status.Graphs, error) {
	catalogs, err := backend.Graphs(ctx)
	if err == nil && slices.ContainsFunc(catalogs, func(c status.Graphs) bool { return c.KeptOut == nil }) {
		return nil, errors.New("the daemon is of an earlier release, and does not say what its catalogs block; upgrade it")
	}
	return catalogs, err
}
