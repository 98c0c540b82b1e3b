package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func procFile(t testing.TB, pid int, name string) string {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	if err != nil {
		Missing(t, "measuring a process needs Linux: %v", err)
	}
	return string(data)
}

func firstNumber(t testing.TB, text string) int64 {
	t.Helper()
	number, err := strconv.ParseInt(strings.Fields(text)[0], 10, 64)
	Check(t, err)
	return number
}

func memory(t testing.TB, pid int, field string) int64 {
	t.Helper()
	_, rest, _ := strings.Cut(procFile(t, pid, "status"), field+":")
	return firstNumber(t, rest) << 10
}

// PeakMemory returns the most bytes that a process has had resident.
func PeakMemory(t testing.TB, pid int) int64 { return memory(t, pid, "VmHWM") }

// Memory returns the bytes that a process has resident.
func Memory(t testing.TB, pid int) int64 { return memory(t, pid, "VmRSS") }

// AnonymousMemory returns the resident bytes that no file backs, which leaves out the program's own pages.
func AnonymousMemory(t testing.TB, pid int) int64 { return memory(t, pid, "RssAnon") }

// CPUTime returns how long a process has run, in user and kernel mode, to the clock tick.
func CPUTime(t testing.TB, pid int) time.Duration {
	t.Helper()
	_, stat, _ := strings.Cut(procFile(t, pid, "stat"), ") ")
	fields := strings.Fields(stat)
	return time.Duration(firstNumber(t, fields[11])+firstNumber(t, fields[12])) * 10 * time.Millisecond
}

// BytesWritten returns what a process has written so far, to files, pipes and sockets.
func BytesWritten(t testing.TB, pid int) int64 {
	t.Helper()
	_, rest, _ := strings.Cut(procFile(t, pid, "io"), "wchar:")
	return firstNumber(t, rest)
}
