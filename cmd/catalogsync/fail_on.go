package main

import (
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/lists"
	"catalogsync/internal/report/gate"
)

// failOn is the value of --fail-on, which may be given more than once.
type failOn struct{ codes, allowed gate.Codes }

func addFailOnFlag(command *cobra.Command, allowed gate.Codes, usage string) *failOn {
	flag := &failOn{allowed: allowed}
	command.Flags().Var(flag, "fail-on", usage)
	return flag
}

func (f *failOn) String() string { return strings.Join(f.codes, ",") }
func (f *failOn) Type() string   { return "codes" }

func (f *failOn) Set(text string) error {
	codes, err := f.allowed.Parse(text)
	f.codes = append(f.codes, codes...)
	return err
}

func printReasons(o *outline, title string, reasons []gate.Reason) {
	o.list(title, lists.Map(reasons, func(reason gate.Reason) string { return o.alarm(reason.Catalog, reason.Message, reason.Code) }))
}
