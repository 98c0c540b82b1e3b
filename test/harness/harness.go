// Package harness runs the real binary against servers on loopback, for the tests under test/.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"catalogsync/internal/archive"
)

// Patience bounds every wait. It is far above what anything takes, since no test is about speed.
const Patience = 4 * time.Minute

var binary string

// Main builds the binary, with the race detector if the tests have it, and runs the tests.
// CATALOGSYNC_BINARY names one to use instead.
func Main(m *testing.M) int {
	// A program with the race detector would otherwise sleep for a second as it exits.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	if binary = os.Getenv("CATALOGSYNC_BINARY"); binary != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "catalogsync-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "catalogsync")
	build := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", Race), "-o", binary, "./cmd/catalogsync")
	build.Dir, build.Stdout, build.Stderr = Root(), os.Stderr, os.Stderr
	if err := build.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "build catalogsync:", err)
		return 1
	}
	return m.Run()
}

// Binary returns the path of the binary under test.
func Binary() string { return binary }

// Root returns the checkout's top folder.
func Root() string {
	return root()
}

var root = sync.OnceValue(func() string {
	modFile, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	if err != nil {
		panic(err)
	}
	return filepath.Dir(strings.TrimSpace(string(modFile)))
})

// Missing skips a test that lacks something, except in CI, where it fails.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CATALOGSYNC_NO_SKIP") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Long leaves a test to `make test-all`.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this takes long, and runs without -short")
	}
}

// Tool finds a program in KUBEBUILDER_ASSETS or PATH. The hint says how to get it.
func Tool(t testing.TB, name, hint string) string {
	t.Helper()
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is not installed: %s", name, hint)
	}
	return path
}

// Opm returns the path of opm.
func Opm(t testing.TB) string { return Tool(t, "opm", "run `make tools`") }

// Corpus returns a path inside the folder of real packages.
func Corpus(t testing.TB, elements ...string) string {
	t.Helper()
	dir := os.Getenv("CATALOGSYNC_CORPUS")
	if dir == "" {
		Missing(t, "CATALOGSYNC_CORPUS is not set")
	}
	return filepath.Join(append([]string{dir}, elements...)...)
}

// The corpus's sets of CNR blobs.
const (
	Set2019 = "community-2019-09"
	Set2020 = "community-2020-07"
)

// CorpusBlobs returns a set's blobs by repository.
func CorpusBlobs(t testing.TB, set string) map[string][]byte {
	t.Helper()
	entries, err := os.ReadDir(Corpus(t, set))
	Check(t, err)
	blobs := map[string][]byte{}
	for _, entry := range entries {
		blobs[strings.TrimSuffix(entry.Name(), ".tar.gz")], err = os.ReadFile(Corpus(t, set, entry.Name()))
		Check(t, err)
	}
	return blobs
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless the two are deeply equal, and shows how they differ.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// Contains fails the test unless the text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(Patience), time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// WriteFile writes a file and its folders, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// WriteFiles writes a package's files under a folder, and returns the folder.
func WriteFiles(t testing.TB, dir string, files []archive.File) string {
	t.Helper()
	for _, file := range files {
		WriteFile(t, filepath.Join(dir, file.Path), string(file.Data))
	}
	return dir
}

// Output is what a command printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Exec runs a program to its end.
func Exec(t testing.TB, program string, args ...string) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	// A test's context ends before its clean-ups run, and those may run programs too.
	command := exec.CommandContext(context.WithoutCancel(t.Context()), program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Run runs catalogsync, and fails the test unless it exits with the code.
func Run(t testing.TB, code int, args ...string) Output {
	t.Helper()
	return Exec(t, binary, args...).Expect(t, code)
}

// Expect fails the test unless the command exited with the code.
func (o Output) Expect(t testing.TB, code int) Output {
	t.Helper()
	if o.Code != code {
		t.Fatalf("exit status %d, want %d\n%.4000s\n%.4000s", o.Code, code, o.Stdout, o.Stderr)
	}
	return o
}
