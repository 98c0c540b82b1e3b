package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"catalogsync/internal/archive"
	"catalogsync/internal/redact"
)

// These files are TOML. A Reference holds only printable ASCII with no quote or backslash, so %q writes a valid string.

// renderCRIO writes a file for /etc/containers/registries.conf.d, which Podman and skopeo read too.
func (r *Report) renderCRIO() (Output, error) {
	all, err := redirections(r.toCopy())
	if err := cmp.Or(err, refuseCollisions(r.Images)); err != nil {
		return Output{}, err
	}
	text := fmt.Appendf(nil, "# For /etc/containers/registries.conf.d/catalogsync-%s.conf\n", r.Catalog)
	for _, each := range all {
		text = fmt.Appendf(text, "\n[[registry]]\nlocation = %q\n\n[[registry.mirror]]\nlocation = %q\n", each.from.Repository(), each.to.Repository())
		if slices.Contains(r.InsecureMirrors, each.to.host) {
			text = append(text, "insecure = true\n"...)
		}
	}
	return Output{Data: text}, nil
}

// renderContainerd writes a hosts.toml for each registry. containerd can only put a prefix before a repository's whole path.
func (r *Report) renderContainerd() (files []archive.File, warnings []Warning, err error) {
	all, err := redirections(r.toCopy())
	mirrors := map[string][]string{}
	var renamed []string
	for _, each := range all {
		prefix, keepsPath := strings.CutSuffix("/"+each.to.path, "/"+each.from.path)
		if !keepsPath {
			renamed = append(renamed, each.from.Repository())
			continue
		}
		scheme := "https://"
		if slices.Contains(r.InsecureMirrors, each.to.host) {
			scheme = "http://"
		}
		mirrors[each.from.host] = withSorted(mirrors[each.from.host], scheme+each.to.host+"/v2"+prefix)
	}
	for _, host := range slices.Sorted(maps.Keys(mirrors)) {
		text := fmt.Appendf(nil, "# For /etc/containerd/certs.d/%s/hosts.toml\n", host)
		for _, mirror := range mirrors[host] {
			text = fmt.Appendf(text, "\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = true\n", mirror)
		}
		files = append(files, archive.File{Path: path.Join("containerd", host, "hosts.toml"), Data: text})
	}
	if len(renamed) > 0 {
		warnings = append(warnings, warningf(ContainerdLayout,
			"containerd cannot be sent to the mirror for %s, since their paths there do not end in their own", redact.FirstFew(renamed)))
	}
	return files, warnings, err
}
