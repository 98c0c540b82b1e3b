package resolver

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/catalog"
	"catalogsync/internal/archive"
	"catalogsync/internal/graph"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/lint"
	h "catalogsync/test/harness"
)

// questionsOf asks each channel about all the package's bundles, as when a Subscription changes its channel.
func questionsOf(pkg *catalog.Package) []question {
	var bundles []graph.Node
	for _, bundle := range pkg.Bundles {
		bundles = append(bundles, graph.Node{Name: bundle.Name, Version: bundle.Version})
	}
	var questions []question
	for _, channel := range pkg.Channels {
		upgrades := channel.Graph()
		entries := make([]graph.Entry, len(channel.Entries))
		for i, entry := range channel.Entries {
			entries[i], _ = upgrades.Entry(entry.Name)
		}
		questions = append(questions, newQuestion(pkg.Name+"/"+channel.Name, entries, bundles...))
	}
	return questions
}

func wantChannels(t *testing.T, questions []question, entries int) {
	t.Helper()
	found := 0
	for _, q := range questions {
		found += len(q.Entries)
	}
	if counts := compare(t, questions); found != entries || counts.Refused > 0 {
		t.Errorf("%d entries, want %d; OLM refuses %d channels", found, entries, counts.Refused)
	}
}

func TestCorpusOfBlobs(t *testing.T) {
	for set, entries := range map[string]int{h.Set2019: 112, h.Set2020: 532} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			var questions []question
			for repository, blob := range h.CorpusBlobs(t, set) {
				files, err := archive.Unpack(blob, limit.Default())
				h.Check(t, err)
				artifact, findings := lint.Compile(files, lint.Options{})
				if artifact == nil {
					t.Fatal(findings)
				}
				members, _ := catalog.Assemble(set, []catalog.Part{{Repository: repository, Artifact: artifact}})
				for _, member := range members {
					questions = append(questions, questionsOf(member.Package)...)
				}
			}
			wantChannels(t, questions, entries)
		})
	}
}

func TestCorpusOfFileBasedCatalogs(t *testing.T) {
	t.Parallel()
	file, err := os.Open(h.Corpus(t, "catalogs-2026-08.tar.zst"))
	h.Check(t, err)
	defer file.Close()
	unpacked, err := zstd.NewReader(file)
	h.Check(t, err)
	defer unpacked.Close()

	var questions []question
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if h.Check(t, err); strings.HasSuffix(header.Name, "/catalog.yaml") {
			fbc, err := declcfg.LoadReader(files)
			h.Check(t, err)
			questions = append(questions, questionsOfFBC(t, header.Name, fbc)...)
		}
	}
	wantChannels(t, questions, 873+268)
}

// questionsOfFBC takes a file that holds one whole package.
func questionsOfFBC(t *testing.T, path string, fbc *declcfg.DeclarativeConfig) []question {
	var bundles []graph.Node
	byName := map[string]graph.Node{}
	for _, bundle := range fbc.Bundles {
		properties, err := property.Parse(bundle.Properties)
		h.Check(t, err)
		byName[bundle.Name] = graph.Node{Name: bundle.Name, Version: properties.Packages[0].Version}
		bundles = append(bundles, byName[bundle.Name])
	}
	var questions []question
	for _, channel := range fbc.Channels {
		var entries []graph.Entry
		for _, e := range channel.Entries {
			entries = append(entries, graph.Entry{Node: byName[e.Name], Replaces: e.Replaces, Skips: e.Skips, SkipRange: e.SkipRange})
		}
		questions = append(questions, newQuestion(path+", channel "+channel.Name, entries, bundles...))
	}
	return questions
}
