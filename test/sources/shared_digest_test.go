package sources

import (
	"net/http"
	"strings"
	"testing"

	"catalogsync/test/harness"
)

func TestARefusedBlobIsReportedUnderEachPackagesOwnName(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	others := map[string]string{"kettle": "toaster", "toaster": "kettle"}
	for name := range others {
		r.Push("ops/"+name, "1.0.0", []byte("no gzip"))
	}
	d := start(t, r.Source("ops"))
	for _, when := range []string{"at first", "after a restart and a re-check"} {
		reported := d.Source("ops").Findings
		harness.Equal(t, "the findings "+when, len(reported), len(others))
		for _, found := range reported {
			if found.Code != "bad-archive" || strings.Contains(found.Message, others[found.Repository]) {
				t.Errorf("%s, %s has: %s %s", when, found.Repository, found.Code, found.Message)
			}
		}
		// Each keeps its own refusal, and is not downloaded again.
		r.Break("/blobs/", harness.Reply(http.StatusBadRequest, "downloaded again"))
		d = d.Restart()
		d.Sync("ops")
	}
}
