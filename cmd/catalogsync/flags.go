package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/redact"
)

const defaultServer = "http://127.0.0.1:8080"

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("use one of: %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func addConfigFlag(command *cobra.Command) *string {
	file := command.Flags().StringP("config", "c", "", "the config `file`")
	cobra.CheckErr(command.MarkFlagRequired("config"))
	return file
}

func loadConfig(file string) (*config.Config, error) {
	cfg, err := config.Load(file)
	return cfg, app.Usage(err)
}

// backendFlags say whether a command asks a daemon or a store.
type backendFlags struct {
	server, config, tokenFile string
	logger                    func() *slog.Logger
}

func addBackendFlags(command *cobra.Command) *backendFlags {
	flags := &backendFlags{logger: addLogFlags(command, slog.LevelWarn)}
	command.Flags().StringVar(&flags.server, "server", "", "ask the daemon at this `URL` (default "+defaultServer+")")
	command.Flags().StringVarP(&flags.config, "config", "c", "", "ask this config `file`'s store, or the daemon that holds it")
	return flags
}

// asTyped returns the flags for the end of a command that a report suggests.
func (f *backendFlags) asTyped() (flags string) {
	if f.config != "" {
		flags += " --config " + redact.ShellWord(f.config)
	}
	// An address with a password in it is not repeated.
	if f.server != "" && !strings.Contains(f.server, "@") {
		flags += " --server " + redact.ShellWord(f.server)
	}
	return flags
}

func (f *backendFlags) target() (app.Target, error) {
	if f.config == "" {
		return app.Target{Server: cmp.Or(f.server, defaultServer), TokenFile: f.tokenFile}, nil
	}
	cfg, err := loadConfig(f.config)
	return app.Target{Server: f.server, TokenFile: f.tokenFile, Config: cfg}, err
}

// ask opens the backend that the flags name, and calls one of its methods.
func ask[Q, A any](ctx context.Context, flags *backendFlags, method func(app.Backend, context.Context, Q) (A, error), question Q) (none A, err error) {
	target, err := flags.target()
	if err != nil {
		return none, err
	}
	backend, err := app.Open(ctx, target, flags.logger())
	if err != nil {
		return none, err
	}
	defer backend.Close()
	return method(backend, ctx, question)
}

// addRegistryFlags is for a command that reaches a registry with no config.
func addRegistryFlags(command *cobra.Command, insecure *bool, caFile *string, token *config.Token) {
	command.Flags().BoolVar(insecure, "insecure", false, "allow plain HTTP to a registry")
	command.Flags().StringVar(caFile, "ca-file", "", "a `file` of further certificates to trust")
	command.Flags().StringVar(&token.File, "token-file", "", "the `file` with the registry's credentials, such as a Docker config.json")
	command.Flags().StringVar(&token.Env, "token-env", "", "the `variable` with the registry's credentials")
	command.MarkFlagsMutuallyExclusive("token-file", "token-env")
}

func addServerFlag(command *cobra.Command) *string {
	return command.Flags().String("server", defaultServer, "the daemon's `URL`")
}

func addOutputFlag(command *cobra.Command, otherForms ...string) *choice {
	output := &choice{"text", append([]string{"text", "json"}, otherForms...)}
	command.Flags().VarP(output, "output", "o", "the form of the report")
	return output
}

// printReport writes a report as JSON, or through text in any other form.
func printReport(output *choice, report any, text func(w io.Writer)) error {
	if output.value != "json" {
		text(os.Stdout)
		return nil
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// addLogFlags returns what makes the logger, once the flags have been parsed.
func addLogFlags(command *cobra.Command, level slog.Level) func() *slog.Logger {
	format := &choice{"text", []string{"text", "json"}}
	command.Flags().TextVar(&level, "log-level", level, "the least severe `level` to log: debug, info, warn or error")
	command.Flags().Var(format, "log-format", "the form of log lines")
	return func() *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if format.value == "json" {
			return slog.New(slog.NewJSONHandler(os.Stderr, options))
		}
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
}
