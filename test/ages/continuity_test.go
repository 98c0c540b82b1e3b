package ages

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"catalogsync/internal/age"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/store"
	"catalogsync/test/harness"
)

func TestTimeAwayIsNoPartOfAnAge(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	d := start(t, cooling("1h", r.Source("up")))
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	d.Sync("up")
	r.Delete("up/a", "1.1.0")
	d.Sync("up")
	d.Stop()
	// It was shown for ten minutes, two hours ago.
	rewrite(t, d, func(sightings age.Sightings, _ *store.Progress) age.Sightings {
		sightings[1].Seen, sightings[1].Gone = age.At(time.Now().Add(-2*time.Hour)), age.At(time.Now().Add(-110*time.Minute))
		return sightings
	})
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	d = d.Restart()
	d.Sync("up")
	harness.Equal(t, "the source's head", d.Head("up", "a"), "a.v1.1.0")
	expectServed(t, d, "a.v1.0.0")
	harness.Equal(t, "the rest of the wait", time.Until(d.Explain("prod/a@1.1.0").KeptOut[0].Until).Round(10*time.Minute), 50*time.Minute)
}

func TestARenamedSourceChangesNothing(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	for _, name := range []string{"a", "b"} {
		r.PushOperator("up", "1.0.0", sample.New(name, "1.0.0"))
	}
	config := cooling("1h", r.Source("up"))
	d := start(t, config)
	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	r.PushOperator("up", "2.0.0", sample.New("b", "2.0.0"))
	d.Sync("up")
	seen := d.FirstSeen("prod/a@1.1.0")

	// The new name's first poll fails, and it alone would have seen c.
	r.Break("/packages", harness.Reply(http.StatusBadRequest, ""))
	r.PushOperator("up", "1.0.0", sample.New("c", "1.0.0"))
	d.Reload(strings.NewReplacer("name: up", "name: renamed", "[up]", "[renamed]").Replace(config))
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
	d = d.Restart()
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")

	r.SetFault(nil)
	d.Sync("renamed")
	harness.Equal(t, "the source's packages", d.Packages("renamed"), []string{"a", "b", "c"})
	expectServed(t, d, "a.v1.0.0", "b.v1.0.0")
	harness.Equal(t, "when 1.1.0 was first seen", d.FirstSeen("prod/a@1.1.0"), seen)
}
