package guard

import (
	"testing"
	"time"

	"catalogsync/catalog"
)

func TestAnOutputKeepsWhatAStoreCannotRetain(t *testing.T) {
	earlier, waiting := whole("a", "1.0.0", "a"), whole("a", "2.0.0", "a")
	source := SourceEvidence{Name: "ops", Stored: []Item{waiting}, ListedAt: time.Now()}
	evidence := Evidence{Derived: true, Sources: []SourceEvidence{source}, Waiting: map[string][]string{"a": waiting.Bundles}}
	isKept := func() bool { return Judge(Output{Files: Files{"a": {earlier}}}, nil, evidence).Partial() }
	if !isKept() {
		t.Error("the package goes while its replacement waits")
	}
	evidence.Blocks = []catalog.Block{{Package: "a", Versions: []string{"1.0.0"}}}
	if isKept() {
		t.Error("a blocked bundle is kept")
	}
}

func TestNothingChangesWhileACatalogAwaitsItsMemory(t *testing.T) {
	a, b := whole("a", "1.0.0", "a"), whole("b", "1.0.0", "b")
	source := SourceEvidence{Name: "ops", Stored: []Item{a, b}, ListedAt: time.Now()}
	d := Judge(Output{Files: Files{"a": {a}}}, Files{"b": {b}}, Evidence{AwaitsMemory: true, Sources: []SourceEvidence{source}})
	if len(d.Keep) != 1 || len(d.Write) != 0 {
		t.Errorf("%v is kept and %v is written", d.Keep, d.Write)
	}
}
