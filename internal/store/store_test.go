package store

import (
	"errors"
	"log/slog"
	"testing"
	"time"
)

func TestCollectSparesWhatAWriterHoldsAndNoMore(t *testing.T) {
	s, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	writer := s.NewWriter()
	archive, archiveErr := writer.PutArchive([]byte("an archive"))
	file, fileErr := writer.PutFile("a", []byte("a file"))
	collectErr := s.Collect(time.Now(), nil)
	tree, treeErr := writer.PutTree([]TreeFile{file})
	if err := errors.Join(archiveErr, fileErr, collectErr, treeErr, s.Collect(time.Now(), nil), s.CheckOriginal(archive), s.CheckOriginal(tree)); err != nil {
		t.Fatal(err)
	}
	writer.Close()
	if err := s.Collect(time.Now(), nil); err != nil || !errors.Is(s.CheckOriginal(archive), ErrDamaged) || !errors.Is(s.CheckOriginal(tree), ErrDamaged) {
		t.Errorf("what nothing names is still there: %v", err)
	}
}

func TestADownloadThatHadFailedUnderFormat1StaysInDoubt(t *testing.T) {
	source := upgradeFromFormat1(Source{Records: map[string]Record{
		"failed": {}, "no operator": {Fingerprint: "1"}, "held": {Served: &Release{}},
	}})
	for key, record := range source.Records {
		if record.ReadFailed != (key == "failed") {
			t.Errorf("%s: ReadFailed is %t", key, record.ReadFailed)
		}
	}
}

func TestABundleFolderInsideItsVersionsGetsItsPackagesName(t *testing.T) {
	record := func() Record {
		return Record{Repository: "1.2.0", SingleBundle: true, Served: &Release{Name: "bundle"}}
	}
	records := upgradeFromFormat1(Source{Records: map[string]Record{"operators/p/1.2.0/bundle": record(), "1.2.0:bundle": record()}}).Records
	if folder := records["operators/p/1.2.0/bundle"]; folder.Repository != "p" || folder.Served.Name != "1.2.0" {
		t.Errorf("the folder is %s:%s", folder.Repository, folder.Served.Name)
	}
	if image := records["1.2.0:bundle"]; image.Repository != "1.2.0" || image.Served.Name != "bundle" {
		t.Errorf("the image is %s:%s", image.Repository, image.Served.Name)
	}
}
