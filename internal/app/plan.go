package app

import (
	"context"
	"log/slog"

	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/report/gate"
	"catalogsync/internal/report/plan"
)

// PlanAgainst says what a config would change against a base config. It reads the sources itself, and leaves no store behind.
func PlanAgainst(ctx context.Context, base, next *config.Config, failOn gate.Codes, log *slog.Logger) (plan.Outcome, error) {
	rehearsal, err := daemon.Rehearse(ctx, *base, *next, log)
	if err != nil {
		return plan.Outcome{}, err
	}
	defer rehearsal.Close()
	return rehearsal.Report(ctx, failOn.NeedsReviews())
}
