package store

import (
	"log/slog"
	"testing"

	"catalogsync/internal/artifact"
)

func TestAForkKeepsWhatItCompilesToItselfAndHasBoundedRoom(t *testing.T) {
	parent, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer parent.Close()
	full := false
	fork, release := parent.Fork(1500, func() { full = true })
	defer release()
	writer := fork.NewWriter()
	defer writer.Close()
	for i, wantFull := range []bool{false, true} {
		var draft artifact.Draft
		draft.Add(artifact.NewContent(append(make([]byte, 1000), byte(i))))
		name, err := writer.PutArtifact(&draft)
		if err == nil {
			err = writer.Commit("ops", Update{Put: map[string]Record{"a": {Served: &Release{Artifact: name}}}})
		}
		if err == nil {
			_, err = fork.OpenArtifact(name)
		}
		if err != nil || full != wantFull {
			t.Fatalf("artifact %d: full is %t: %v", i, full, err)
		}
		if _, err := parent.OpenArtifact(name); err == nil || len(parent.SourceNames()) > 0 {
			t.Error("the fork has changed its parent")
		}
	}
}
