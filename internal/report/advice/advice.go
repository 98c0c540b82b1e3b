// Package advice makes the commands that messages suggest work as they are printed.
// Whoever writes a message cannot know how its reader reaches the daemon, so whoever shows it adds that.
package advice

import (
	"regexp"
	"strings"
	"sync"

	"catalogsync/internal/redact"
)

// Daemon is how a reader reaches a daemon. An empty field needs no flag.
type Daemon struct{ Server, TokenFile string }

// Flags returns those for the end of one of our commands, such as "trigger".
func (d Daemon) Flags(command string) (flags string) {
	// An address with a password in it is not repeated.
	if d.Server != "" && !strings.Contains(d.Server, "@") {
		flags += " --server " + redact.ShellWord(d.Server)
	}
	if d.TokenFile != "" && (command == "trigger" || command == "review") {
		flags += " --token-file " + redact.ShellWord(d.TokenFile)
	}
	return flags
}

var quotedCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("catalogsync (trigger|status|pending)((?: [\\w.-]+)*)(`|</kbd>)")
})

// Complete adds flags to each command for a daemon that a text has in backticks, or that a page has in a kbd element.
func Complete(text string, flags func(command string) string) string {
	return quotedCommand().ReplaceAllStringFunc(text, func(quoted string) string {
		parts := quotedCommand().FindStringSubmatch(quoted)
		command, arguments, end := parts[1], parts[2], parts[3]
		if strings.Contains(arguments, "--server") || strings.Contains(arguments, "--config") {
			return quoted
		}
		return "catalogsync " + command + arguments + flags(command) + end
	})
}
