// Package status holds the JSON of the daemon's HTTP API, for the server and its clients.
package status

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"catalogsync/catalog"
	"catalogsync/internal/signature"
	"catalogsync/internal/words"
)

// ErrUnknownCatalog means that a request names no catalog. A daemon answers it with 404.
var ErrUnknownCatalog = errors.New("no such catalog")

// Phase is the state of a source.
type Phase string

// The phases of a source.
const (
	Pending   Phase = "Pending"
	Succeeded Phase = "Succeeded"
	// Degraded means that a release was rejected, a fetch failed, or removals are held.
	Degraded Phase = "Degraded"
	// Failed means that the last poll failed.
	Failed Phase = "Failed"
)

// Status is the reply of /api/v1/status.
type Status struct {
	Sources  []Source  `json:"sources"`
	Catalogs []Catalog `json:"catalogs"`
	// ConfigError is why the config file on disk is not the one in use.
	ConfigError string `json:"configError,omitempty"`
	// RestartNeeded has the keys that the config file has changed, and that only a restart applies.
	RestartNeeded []string    `json:"restartNeeded,omitempty"`
	Kubernetes    *Kubernetes `json:"kubernetes,omitempty"`
	// Installs is nil without `kubernetes.reportInstalls`.
	Installs *Installs `json:"installs,omitempty"`
	// MirroredBytes counts what this process has fetched for all mirrors.
	MirroredBytes int64 `json:"mirroredBytes,omitempty"`
}

// Source is the state of one source.
type Source struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Origin  string `json:"origin"`
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	Paused  bool   `json:"paused"`
	Polling bool   `json:"polling"`
	// Progress is that of the running poll, once it has found something to read.
	Progress    Progress  `json:"progress,omitzero"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	NextPoll    time.Time `json:"nextPoll,omitzero"`
	// RefreshDue is when the schedule calls for the success after LastSuccess.
	RefreshDue time.Time `json:"refreshDue,omitzero"`
	// Incomplete means that the store lacks something which the source may hold, as after the loss of a volume.
	// It is true exactly when one of Doubts has Missing set.
	Incomplete   bool   `json:"incomplete"`
	Doubts       Doubts `json:"doubts,omitempty"`
	RemovalsHeld int    `json:"removalsHeld"`
	// Held has each of those removals.
	Held     []HeldRemoval     `json:"held,omitempty"`
	Findings []catalog.Finding `json:"findings"`
	Publish  *Publish          `json:"publish,omitempty"`
	// KeptInImage has the packages that the published catalog holds in their previous form. Publish.Error says why.
	KeptInImage []string `json:"keptInImage,omitempty"`
	// Signers has each key and identity of `verify`, even one that has signed nothing.
	Signers []Signer `json:"signers,omitempty"`
}

// Signer is a key or an identity as the config has it, and what it has signed.
type Signer struct {
	signature.Signer
	// Bundles counts those that the source serves.
	Bundles int `json:"bundles"`
	// Subjects has the highest few that a pattern has matched.
	Subjects []string `json:"subjects,omitempty"`
}

// Progress counts the items of a poll: repositories, tags, folders or packages. Found grows as the poll goes on.
type Progress struct {
	Found int `json:"found"`
	Done  int `json:"done"`
}

func (p Progress) String() string {
	if p.Found == 0 {
		return "waiting for its list"
	}
	return humanize.Comma(int64(p.Done)) + " of " + words.Count(p.Found, "item") + " read"
}

// HeldRemoval is an item that is gone from its source, and is served until an admin confirms that.
type HeldRemoval struct {
	Item string `json:"item"`
	// Packages are those that it holds, or holds a bundle of.
	Packages []string `json:"packages,omitempty"`
	Reason   string   `json:"reason"`
}

// Loading reports whether the source is in the poll that is to give it its first content.
func (s Source) Loading() bool {
	return !s.Paused && s.Doubts.Has(NeverSynced, "") && (s.Phase == Pending || s.Progress.Done < s.Progress.Found)
}

// Publish is the state of a catalog's images.
type Publish struct {
	Repository string `json:"repository"`
	// Image is the last catalog image that was pushed, by digest.
	Image       string    `json:"image,omitempty"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	Error       string    `json:"error,omitempty"`
	// Inline counts the bundles that `serveImages` has no image for yet.
	Inline int `json:"inline,omitempty"`
}

// Catalog is the state of one catalog.
type Catalog struct {
	Name     string `json:"name"`
	Digest   string `json:"digest"`
	Packages int    `json:"packages"`
	Bundles  int    `json:"bundles"`
	// KeptOut counts the bundles that rules and pins keep out of every channel, by reason.
	KeptOut map[string]int `json:"keptOut,omitempty"`
	// Waiting and Retained count the items of `catalogsync pending`, by reason.
	Waiting  map[string]int `json:"waiting,omitempty"`
	Retained map[string]int `json:"retained,omitempty"`
	// NeedsApproval counts the bundles that wait for a person, and NeedsApprovalSince is when the first of them began to.
	NeedsApproval      int       `json:"needsApproval,omitempty"`
	NeedsApprovalSince time.Time `json:"needsApprovalSince,omitzero"`
	// Held has the packages whose removal a derived catalog holds. Those that a source holds are with the source.
	Held []string `json:"held,omitempty"`
	// AwaitsMemory is set while the catalog, or an earlier stage, does not know what it served before this store began.
	AwaitsMemory bool `json:"awaitsMemory,omitempty"`
	// Missing lists the names in `packages` that match nothing.
	Missing  []string          `json:"missing"`
	Findings []catalog.Finding `json:"findings,omitempty"`
	// Publish and KeptInImage are a derived catalog's. Those of a source's own catalog are with the source.
	Publish     *Publish `json:"publish,omitempty"`
	KeptInImage []string `json:"keptInImage,omitempty"`
	Mirror      *Mirror  `json:"mirror,omitempty"`
}

// Mirror is the state of a catalog's `mirror`.
type Mirror struct {
	To string `json:"to"`
	// Images counts those that the catalog needs. Those that are neither Copied nor Failing are on their way.
	Images  int `json:"images"`
	Copied  int `json:"copied"`
	Failing int `json:"failing"`
	// Lost counts those that the mirror once had, and that are not back yet.
	Lost int `json:"lost"`
	// Failures has the first of those that are failing.
	Failures []MirrorFailure `json:"failures,omitempty"`
}

// IsBehind reports whether it lacks an image that the catalog needs. It is false for nil.
func (m *Mirror) IsBehind() bool { return m != nil && m.Copied < m.Images }

// MirrorFailure is an image that could not be copied. Its message names it too.
type MirrorFailure struct {
	Image   string `json:"image"`
	Message string `json:"message"`
}

// WaitingTotal counts all that is waiting.
func (c Catalog) WaitingTotal() int { return total(c.Waiting) }

// RetainedTotal counts all that is retained.
func (c Catalog) RetainedTotal() int { return total(c.Retained) }

// KeptOutTotal counts the bundles that no channel of the catalog has.
func (c Catalog) KeptOutTotal() int { return total(c.KeptOut) }

func total(byReason map[string]int) (sum int) {
	for _, count := range byReason {
		sum += count
	}
	return sum
}

// Publishing is the state of one catalog's images, with the catalog's name.
type Publishing struct {
	Catalog string
	Publish
}

// Publishings returns those of the sources, and then those of the derived catalogs.
func (s Status) Publishings() []Publishing {
	var all []Publishing
	for _, source := range s.Sources {
		if source.Publish != nil {
			all = append(all, Publishing{source.Name, *source.Publish})
		}
	}
	for _, derived := range s.Catalogs {
		if derived.Publish != nil {
			all = append(all, Publishing{derived.Name, *derived.Publish})
		}
	}
	return all
}

// Kubernetes is the state of the daemon's objects in the cluster.
type Kubernetes struct {
	Leader   bool     `json:"leader"`
	Problems []string `json:"problems"`
}

// Installs sums up what the daemon's own cluster has installed from our catalogs.
type Installs struct {
	// Problem says why that is not known just now. States then counts only those that need attention, as they were last seen.
	Problem string         `json:"problem,omitempty"`
	States  map[string]int `json:"states"`
}

// Count returns how many of a source's findings have that severity.
func (s Source) Count(severity catalog.Severity) int {
	count := 0
	for _, finding := range s.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}
