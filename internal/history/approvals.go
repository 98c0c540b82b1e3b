package history

import (
	"encoding/json"
	"slices"

	"catalogsync/config"
	"catalogsync/internal/build"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

const approvedKey = "approved"

// newApprovals returns the entries of `approved` whose bundle and content the earlier settings did not have.
func (s Settings) newApprovals(earlier Settings) []config.Approval {
	if s.Values[approvedKey] == earlier.Values[approvedKey] {
		return nil
	}
	// A key that is not set has no JSON, and so no entries.
	var before, now []config.Approval
	_ = json.Unmarshal([]byte(earlier.Values[approvedKey]), &before)
	_ = json.Unmarshal([]byte(s.Values[approvedKey]), &now)
	known := map[[2]string]bool{}
	for _, entry := range before {
		known[[2]string{entry.Bundle, entry.Content}] = true
	}
	return slices.DeleteFunc(now, func(entry config.Approval) bool { return known[[2]string{entry.Bundle, entry.Content}] })
}

// approvalCause reports whether any of the new approvals is of that package.
// Many approvals are one cause, since a revision for each package would push all others out of the history.
func approvalCause(c *build.Catalog, added []config.Approval, pkg string) (cause Cause, applies bool) {
	const mostNamed = 10
	var names []string
	for _, entry := range added {
		if c.Curation.Decision(pkg, entry.Bundle) == nil {
			continue
		}
		if entry.Note != "" {
			entry.Bundle += " (" + entry.Note + ")"
		}
		names = append(names, entry.Bundle)
	}
	what := redact.FirstFew(names)
	if len(added) > mostNamed {
		what = words.Count(len(added), "bundle")
	}
	return Cause{Kind: Config, Settings: []string{approvedKey}, Message: redact.Line("the config approved " + what)}, len(names) > 0
}
