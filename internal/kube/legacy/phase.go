package legacy

import (
	"fmt"
	"slices"
	"strings"

	"catalogsync/internal/kube"
	"catalogsync/internal/kube/announce"
	"catalogsync/internal/status"
)

// These are marketplace's phases and messages, which users' scripts wait for.
const (
	configuring      = "Configuring"
	succeeded        = "Succeeded"
	failed           = "Failed"
	scheduledMessage = "Scheduled for configuration"
	succeededMessage = "The object has been successfully reconciled"
)

type phase struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// servedPhase is for an object that has a catalog. As under marketplace, a problem that
// may clear by itself leaves the object in Configuring, with the cause as the message.
func servedPhase(c *announce.Catalog) phase {
	unknown := slices.DeleteFunc(slices.Clone(c.Config.Sources), func(name string) bool {
		return slices.ContainsFunc(c.Sources, func(s status.Source) bool { return s.Name == name })
	})
	isSource := c.Owner.Ref.Kind == kube.OperatorSource
	switch {
	case len(unknown) > 0:
		return phase{configuring, fmt.Sprintf("No source is named %q", unknown[0])}
	case c.Failure != nil:
		return phase{configuring, c.Failure.Error()}
	case c.InFirstPoll():
		return phase{configuring, scheduledMessage}
	case isSource && c.Sources[0].Phase == status.Failed:
		return phase{configuring, c.Sources[0].Message}
	case isSource && c.Sources[0].Message != "":
		return phase{succeeded, succeededMessage + "; " + c.Sources[0].Message}
	case len(c.MissingPackages) > 0 && c.Empty():
		return phase{configuring, "No package matches: " + strings.Join(c.MissingPackages, ", ")}
	case len(c.MissingPackages) > 0:
		return phase{succeeded, succeededMessage + "; no package matches: " + strings.Join(c.MissingPackages, ", ")}
	}
	return phase{succeeded, succeededMessage}
}

// unservedPhase says why a valid object has no catalog.
func (specs Specs) unservedPhase(s Spec, catalogs announce.Catalogs) phase {
	switch {
	case !specs.isGenerated(s):
		return phase{failed, "The name is taken by the config file or by an older object; choose another"}
	case catalogs.Find(s.Name) == nil:
		return phase{failed, "Marketplace made this object for OperatorSource " + s.Name + ", which is not served; it can be deleted"}
	default:
		return phase{succeeded, "OperatorSource " + s.Name + " is served directly; this object can be deleted"}
	}
}
