package main

import (
	"io"
	"strings"

	"catalogsync/internal/redact"
	"catalogsync/internal/report/advice"
)

// withServer has the commands that a report suggests ask the daemon that the report came from.
func withServer(server string, text func(io.Writer)) func(io.Writer) {
	if server == "" || server == defaultServer {
		return text
	}
	return withFlags(advice.Daemon{Server: server}.Flags, text)
}

// withConfig has them ask the store that it came from, if they can.
func withConfig(file string, text func(io.Writer)) func(io.Writer) {
	return withFlags(func(command string) string {
		if command != "pending" || file == "" {
			return ""
		}
		return " --config " + redact.ShellWord(file)
	}, text)
}

func withFlags(flags func(command string) string, text func(io.Writer)) func(io.Writer) {
	return func(w io.Writer) {
		var report strings.Builder
		text(&report)
		_, _ = io.WriteString(w, advice.Complete(report.String(), flags))
	}
}
