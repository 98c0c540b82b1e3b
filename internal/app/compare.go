package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/daemon"
	"catalogsync/internal/diff"
	"catalogsync/internal/finding"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
	"catalogsync/sync"
)

// Compare reads two sources once, into memory, and says how the second differs from the first.
// A package that one of them may hold in a part that failed to load is not compared, and is among the report's unknowns.
func Compare(ctx context.Context, before, after config.Source, limits config.Limits, log *slog.Logger) (diff.Report, error) {
	// A dry store writes nothing, and needs only a folder that holds no other store.
	empty, err := os.MkdirTemp("", "catalogsync-diff-")
	if err != nil {
		return diff.Report{}, err
	}
	defer os.Remove(empty)
	cfg := &config.Config{DataDir: empty, Limits: limits, Sources: []config.Source{before, after}}
	core, err := daemon.Open(cfg, log, daemon.OpenOptions{Dry: true, Lifetime: ctx})
	if err != nil {
		return diff.Report{}, err
	}
	defer core.Close()
	for _, result := range core.PollAll(ctx, sync.Request{}) {
		if result.Err != nil {
			return diff.Report{}, fmt.Errorf("%s: %w", result.Source, result.Err)
		}
	}
	states := core.Status().Sources
	return compareLoaded(ctx, core, loaded{states[0], core.Catalog(before.Name).Snapshot}, loaded{states[1], core.Catalog(after.Name).Snapshot}), nil
}

// loaded is one side of a comparison.
type loaded struct {
	status.Source
	snapshot *catalog.Snapshot
}

func (l loaded) member(name string) catalog.Member {
	member, _ := l.snapshot.Package(name)
	return member
}

// failedToLoad reports whether a package has an error of its own.
func (l loaded) failedToLoad(name string) bool {
	return slices.ContainsFunc(l.Findings, func(f catalog.Finding) bool { return f.Severity == catalog.Error && f.Repository == name })
}

// hasUnparsedFile reports whether there is a file that may hold any part of any package.
func (l loaded) hasUnparsedFile() bool {
	return slices.ContainsFunc(l.Doubts, func(d status.Doubt) bool { return d.Reason == status.Unparsed })
}

func compareLoaded(ctx context.Context, core *daemon.Core, before, after loaded) diff.Report {
	var unknowns []diff.Unknown
	var findings []catalog.Finding
	for _, side := range []loaded{before, after} {
		for _, found := range side.Findings {
			found.Message = side.Name + ": " + found.Message
			if found.Severity == catalog.Error {
				unknowns = append(unknowns, diff.Unknown{Package: found.Repository, Message: fmt.Sprintf("%s [%s]", found.Message, found.Code)})
			} else if found.Code == finding.EmptySource {
				findings = append(findings, found)
			}
		}
	}
	changes := slices.DeleteFunc(diff.Snapshots(before.snapshot, after.snapshot), func(p diff.Package) bool {
		if before.failedToLoad(p.Name) || after.failedToLoad(p.Name) {
			return true
		}
		for _, side := range []struct {
			loaded
			lacks diff.Kind
		}{{before, diff.Added}, {after, diff.Removed}} {
			if side.hasUnparsedFile() && p.HasWholePart(side.lacks) {
				message := fmt.Sprintf("%s: %s: what it lacks of this package may be in a file that cannot be parsed", side.Name, p.Name)
				unknowns = append(unknowns, diff.Unknown{Package: p.Name, Message: message})
				return true
			}
		}
		return false
	})
	var changed []diff.Catalog
	extras := extrasDigest(before.snapshot) != extrasDigest(after.snapshot) && len(unknowns) == 0
	if len(changes) > 0 || extras {
		changed = []diff.Catalog{{Kind: diff.Updated, Packages: append([]diff.Package{}, changes...), OtherBlobsChanged: extras}}
	}
	core.AddRisks(ctx, changed, upgrade.Sides{
		Earlier:   []upgrade.Finder{func(_, pkg string) *catalog.Package { return before.member(pkg).Package }},
		After:     func(_, pkg string) catalog.Member { return after.member(pkg) },
		IsDerived: func(string) bool { return false },
	})
	report := diff.NewReport(changed)
	report.Unknowns, report.Findings = append(report.Unknowns, unknowns...), findings
	return report
}

// extrasDigest covers the blobs that belong to no package.
func extrasDigest(snapshot *catalog.Snapshot) string {
	return catalog.NewSnapshot(nil).WithExtras(snapshot.Extras()).Digest()
}
