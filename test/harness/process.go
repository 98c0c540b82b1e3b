package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs until the test ends.
type Process struct {
	t       testing.TB
	command *exec.Cmd
	exited  chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start starts a command. The end of its output is shown if the test fails.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = p, p
	Check(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		relevant := !p.Exited() || p.command.ProcessState.ExitCode() >= 0 // Those killed earlier would bury the one that matters.
		p.Kill()
		log := p.Log()
		if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
			t.Errorf("data race:%.6000s", race)
		} else if t.Failed() && relevant {
			t.Logf("the output of %s ends:\n%s", filepath.Base(command.Path), log[max(0, len(log)-4000):])
		}
	})
	return p
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits for output that matches, and returns the submatches.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	var match []string
	expression := regexp.MustCompile(pattern)
	Eventually(p.t, "the output matches "+pattern, func() bool {
		p.t.Helper()
		exited := p.Exited()
		if match = expression.FindStringSubmatch(p.Log()); match == nil && exited {
			p.t.Fatalf("the process exited before it printed %s", pattern)
		}
		return match != nil
	})
	return match
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal.
func (p *Process) Signal(signal os.Signal) { Check(p.t, p.command.Process.Signal(signal)) }

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}

// Stop sends SIGTERM, and fails the test unless the process exits with status 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatal("the process did not stop on SIGTERM")
	}
	if code := p.command.ProcessState.ExitCode(); code != 0 {
		p.t.Fatalf("exit status %d on SIGTERM", code)
	}
}
