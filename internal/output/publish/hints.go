package publish

import (
	"errors"
	"strings"

	"catalogsync/internal/ociclient"
)

var errMayNotNest = errors.New("the registry took no bundle; if it allows only two path segments, " +
	"as OpenShift's internal registry and Docker Hub do, set `publish.flatBundles: true`")

// nestingHint returns errMayNotNest if that could be why every package failed, and else nil. Such registries share no reply that would tell.
func (p *publisher) nestingHint(images map[string]packageImages) error {
	if p.target.FlatBundles || strings.Count(p.repository, "/") != 1 {
		return nil
	}
	var hint error
	for _, pkg := range images {
		if len(pkg.confirmed) > 0 {
			return nil
		} else if ociclient.Refused(pkg.err) && !ociclient.BlockedByPolicy(pkg.err) {
			hint = errMayNotNest
		}
	}
	return hint
}
