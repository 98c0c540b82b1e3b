package guard

import (
	"fmt"

	"catalogsync/internal/graph"
)

// lacksPinned says that the item has the pinned version of a file-based catalog's package and the store does not, or returns "".
// A store that had served that version would have kept it, so this one came after it was withdrawn.
func (o *origin) lacksPinned(item Item) string {
	pin := o.config().Pin(item.Repository)
	if pin == "" || item.Name != "" || !item.isWholePackage() || !o.storesRelease(item) {
		return ""
	}
	for _, name := range item.Bundles {
		if o.stored[bundleName{item.Package, name}] == nil && graph.HasVersion(graph.NodeFromName(name), pin) {
			return fmt.Sprintf("source %s no longer has %s, which is pinned; move or lift the pin", o.Name, name)
		}
	}
	return ""
}
