package main

import (
	"io"
	"strings"

	"catalogsync/internal/report/advice"
)

// withServer has the commands that a report suggests ask the daemon that the report came from.
func withServer(server string, text func(io.Writer)) func(io.Writer) {
	if server == defaultServer {
		return text
	}
	return func(w io.Writer) {
		var report strings.Builder
		text(&report)
		_, _ = io.WriteString(w, advice.Complete(report.String(), advice.Daemon{Server: server}.Flags))
	}
}
