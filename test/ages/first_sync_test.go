package ages

import (
	"net/http"
	"path/filepath"
	"testing"

	"catalogsync/internal/demo/sample"
	"catalogsync/internal/status"
	"catalogsync/test/cnrtest"
	"catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestARefusedTokenDoesNotProlongTheFirstSync(t *testing.T) {
	t.Parallel()
	r := harness.NewRegistry(t)
	r.SetPassword("robot", "another")
	r.PushOperator("up", "1.0.0", sample.New("a", "1.0.0"))
	token := harness.WriteFile(t, filepath.Join(t.TempDir(), "token"), cnrtest.Token("robot", "s3cret"))
	d := start(t, cooling("1h", r.Source("up", "authorizationToken: {file: "+token+"}")))
	harness.Equal(t, "the phase", d.Source("up").Phase, status.Failed)
	expectServed(t, d, "a.v1.0.0")

	r.PushOperator("up", "1.1.0", sample.New("a", "1.0.0", "1.1.0"))
	r.PushOperator("up", "1.0.0", sample.New("b", "1.0.0"))
	d.Sync("up")
	harness.Equal(t, "the source's head", d.Head("up", "a"), "a.v1.1.0")
	expectServed(t, d, "a.v1.0.0")

	r.SetPassword("robot", "s3cret")
	r.PushOperator("up", "1.0.0", sample.New("c", "1.0.0"))
	d = d.Restart()
	harness.Equal(t, "the phase", d.Sync("up").Phase, status.Succeeded)
	expectServed(t, d, "a.v1.0.0")
}

func TestARepositoryThatWasNeverListedIsNew(t *testing.T) {
	t.Parallel()
	r := ocitest.New(t)
	for _, name := range []string{"a", "failing", "excluded"} {
		r.Push("up/"+name+":1.0.0", ocitest.Bundle(t, bundleOf(name, "1.0.0")))
	}
	r.Break("/up/failing/tags", harness.Reply(http.StatusBadRequest, ""))
	d := start(t, cooling("1h", r.Source("up", "up", "exclude: [excluded]")))
	for _, name := range []string{"failing", "excluded"} {
		r.Push("up/"+name+":1.1.0", ocitest.Bundle(t, bundleOf(name, "1.0.0", "1.1.0")))
	}
	r.SetFault(nil)
	reload(d, cooling("1h", r.Source("up", "up")))
	harness.Equal(t, "the source's packages", d.Packages("up"), []string{"a", "excluded", "failing"})
	expectServed(t, d, "a.v1.0.0")
}
