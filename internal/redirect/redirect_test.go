package redirect_test

import (
	"testing"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/demo/sample"
	"catalogsync/internal/redirect"
	"catalogsync/internal/report/lint"
	h "catalogsync/test/harness"
)

func TestACatalogFollowsItsImagesAndIsOtherwiseReused(t *testing.T) {
	artifact, _ := lint.Compile(sample.New("db", "1.0.0").Files(), lint.Options{})
	members, _ := catalog.Assemble("ops", []catalog.Part{{Repository: "db", Artifact: artifact}})
	curated := catalog.NewSnapshot(members)
	bundle := members[0].Bundles[0]
	published := redirect.Bundles{bundle.Digest(): {Reference: "example.com/db:1"}}
	toMirror := []config.Rewrite{{From: "example.com", To: "mirror.example.com"}}
	copies := map[string]string{bundle.ContentID(): "example.com/copy:1"}
	through := func(stages ...redirect.Stage) redirect.Input {
		return redirect.Input{Stages: map[string][]redirect.Stage{"db": stages}}
	}
	var previous *redirect.Result
	for _, step := range []struct {
		name  string
		input redirect.Input
		want  string
	}{
		{"at first", redirect.Input{}, ""},
		{"once it is published", through(redirect.Stage{Published: published}), "example.com/db:1"},
		{"once the registry has lost it", redirect.Input{}, ""},
		{"once its source has published it", through(redirect.Stage{Published: published}, redirect.Stage{}), "example.com/db:1"},
		{"after a stage with rewrites", through(redirect.Stage{Published: published}, redirect.Stage{Rewrites: toMirror}, redirect.Stage{}), "mirror.example.com/db:1"},
		{"with rewrites", through(redirect.Stage{Published: published, Rewrites: toMirror}), "mirror.example.com/db:1"},
		{"with a copy, which is not rewritten", through(redirect.Stage{Published: published, Copies: copies, Rewrites: toMirror}), "example.com/copy:1"},
		{"with an earlier stage's copy", through(redirect.Stage{Copies: copies}, redirect.Stage{Rewrites: toMirror}), "mirror.example.com/copy:1"},
	} {
		step.input.Curated, step.input.Previous = curated, previous
		previous = redirect.Apply(step.input)
		h.Equal(t, "the image "+step.name, previous.Served.Packages()[0].Bundles[0].Image, step.want)
		step.input.Previous = previous
		h.Equal(t, "the result is reused "+step.name, redirect.Apply(step.input) == previous, true)
	}
}
