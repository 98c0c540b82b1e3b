package airgap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"catalogsync/internal/redact"
	"catalogsync/internal/transfer"
	"catalogsync/internal/words"
)

// Progress is told how far a step has come, in images and in the bytes that it has moved. Calls do not overlap.
type Progress func(step string, done, total int, bytes int64)

// copyAll returns a record for each job, or an error that names the images which failed. One failure stops no other image.
func copyAll(ctx context.Context, copier *transfer.Copier, jobs []transfer.Job, step string, progress Progress) ([]transfer.Copy, error) {
	var mu sync.Mutex
	var failures []string
	records, done := make([]transfer.Copy, len(jobs)), 0
	report := func(int64, int64) {
		mu.Lock()
		defer mu.Unlock()
		if progress != nil {
			progress(step, done, len(jobs), copier.Sent())
		}
	}
	for i := range jobs {
		jobs[i].Progress = report
	}
	copier.CopyAll(ctx, jobs, func(i int, record transfer.Copy, err error) {
		defer report(0, 0)
		mu.Lock()
		defer mu.Unlock()
		records[i] = record
		done++
		if err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", jobs[i].Image, err))
		}
	})
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("interrupted; run it again to go on")
	case len(failures) > 0:
		return nil, listError(words.Count(len(failures), "image")+" failed", failures)
	}
	return records, nil
}

// listError has a line for each of the first few items.
func listError(heading string, items []string) error {
	const shown = 50
	slices.Sort(items)
	lines := []string{heading + ":"}
	for _, item := range items[:min(len(items), shown)] {
		lines = append(lines, redact.Line(item))
	}
	if len(items) > shown {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return errors.New(strings.Join(lines, "\n  "))
}
