package harness

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// GuideStep is a heading of a guide, or one of its blocks of commands.
type GuideStep struct {
	Heading, Script string
	// Prints is what the guide shows the script to print, if it shows that.
	Prints string
}

// StartsDaemon reports whether the script runs until it is stopped.
func (s GuideStep) StartsDaemon() bool { return strings.HasPrefix(s.Script, "catalogsync run ") }

var guideStep = regexp.MustCompile("(?ms)^## ([^\n]*)$|^```(sh|console)\n(.*?)^```$")

// ReadGuide returns the steps of a page in docs.
func ReadGuide(t testing.TB, name string) []GuideStep {
	t.Helper()
	guide, err := os.ReadFile(filepath.Join(Root(), "docs", name))
	Check(t, err)
	var steps []GuideStep
	for _, match := range guideStep.FindAllStringSubmatch(string(guide), -1) {
		step := GuideStep{Heading: match[1], Script: match[3]}
		if match[2] == "console" {
			step.Script, step.Prints, _ = strings.Cut(strings.TrimPrefix(step.Script, "$ "), "\n")
		}
		steps = append(steps, step)
	}
	return steps
}

// Shell runs scripts in an empty folder, with catalogsync on the PATH.
type Shell struct {
	Dir string
	// Env has entries of the form NAME=value, which are added to the test's own.
	Env []string
	t   testing.TB
}

// NewShell returns a shell that also finds the programs, which are given by their paths.
func NewShell(t testing.TB, programs ...string) *Shell {
	t.Helper()
	bin := t.TempDir()
	Check(t, os.Symlink(Binary(), filepath.Join(bin, "catalogsync")))
	for _, program := range programs {
		Check(t, os.Symlink(program, filepath.Join(bin, filepath.Base(program))))
	}
	return &Shell{Dir: t.TempDir(), Env: []string{"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH")}, t: t}
}

// Trust makes the shell's programs accept a server's certificate.
func (s *Shell) Trust(server *httptest.Server) {
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.Env = append(s.Env, "SSL_CERT_FILE="+WriteFile(s.t, filepath.Join(s.t.TempDir(), "ca.pem"), string(certificate)))
}

func (s *Shell) command(script string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = s.Dir, append(os.Environ(), s.Env...)
	return command
}

// Run returns all that a script prints, and fails the test if the script fails.
func (s *Shell) Run(script string) string {
	s.t.Helper()
	output, err := s.command(script).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s\n%v\n%s", script, err, output)
	}
	return string(output)
}

// StartDaemon runs a script that is one `catalogsync run`, on a config in the shell's folder.
func (s *Shell) StartDaemon(script, config string) *Daemon {
	s.t.Helper()
	return StartDaemonWith(s.t, s.command("exec "+script), filepath.Join(s.Dir, config), s.Env...)
}
