package holds

import (
	"testing"

	"catalogsync/internal/curate"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestTheLastOfThreeStagesSaysWhatTheEarlierOnesDo(t *testing.T) {
	t.Parallel()
	stages := func(rules string) string {
		return "  - {name: prod, sources: [stage]}\n  - {name: stage, sources: [dev], rules: [{package: '*', minAge: 1w}]}\n" +
			"  - {name: dev, sources: [up], packages: [a, b], rules: [" + rules + "]}\n"
	}
	up := newIndexFolder(t, fbctest.New("a", "1.0.0", "1.1.0"), fbctest.New("b", "1.0.0"), fbctest.New("unchosen", "1.0.0"))
	d := up.serve(stages(""))
	up.put(fbctest.New("b", "2.0.0"))
	d.Sync("up")
	h.Equal(t, "what prod serves", listedBy(d, "prod"), []string{"a.v1.0.0", "a.v1.1.0", "b.v1.0.0"})
	report := askPending(t, "--server", d.URL)
	h.Equal(t, "what waits", briefly(report.Waiting), []string{"stage b 2.0.0 minAge"})
	h.Equal(t, "what is retained", briefly(report.Retained), []string{"prod b 1.0.0 replaced stage", "stage b 1.0.0 replaced"})
	h.Contains(t, h.Run(t, 0, "explain", "prod/b", "--server", d.URL).Stdout,
		"from source up through catalog stage", "1.0.0: replaced, by stage", "in catalog stage, rules[0].minAge")
	h.Equal(t, "when a waiting bundle was first seen", d.FirstSeen("prod/b@2.0.0"), d.FirstSeen("stage/b@2.0.0"))

	for _, subject := range []string{"prod/unchosen", "prod/unchosen@1.0.0"} {
		cause := d.Explain(subject).KeptOut[0]
		h.Equal(t, "why "+subject+" is kept out", []string{string(cause.Reason), cause.Catalog}, []string{"filter", "dev"})
	}
	h.Contains(t, d.Get("/catalogs/prod?q=unchosen"), "<code>packages</code> of catalog dev does not choose it")

	// The second block is of a version that only the later stages still have.
	d.Reload(up.config(stages("{package: a, block: [1.1.0]}, {package: b, block: [1.0.0]}")))
	d.Settle("up")
	h.Equal(t, "what prod serves", listedBy(d, "prod"), []string{"a.v1.0.0"})
	cause := d.Explain("prod/a@1.1.0").KeptOut[0]
	h.Equal(t, "the reason", cause.Reason, curate.Blocked)
	h.Equal(t, "the rule", cause.Rule, "rules[0].block of catalog dev")
	h.Contains(t, d.Get("/catalogs/prod/packages/a"), "in catalog dev, rules[0].block has")
	h.Equal(t, "the rule against what was retained", d.Explain("prod/b@1.0.0").KeptOut[0].Rule, "rules[1].block of catalog dev")
}
