package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/limit"
	"catalogsync/internal/report/gate"
)

func diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show how two file-based catalogs differ",
		Long: "Show how two file-based catalogs differ. Each is a folder, a file or an index image. An argument is an image if it\n" +
			"starts with docker://, or with a registry's host that is not also a name in the working folder.\n\n" +
			"A package that fails to load is listed as not compared, and the command fails.",
		Args: cobra.ExactArgs(2),
	}
	// The report has every failure, so the log would only repeat them.
	report, log := addReportFlags(command, gate.OfContent()), slog.New(slog.DiscardHandler)
	access := config.DefaultSource()
	addRegistryFlags(command, &access.Insecure, &access.CAFile, &access.AuthorizationToken)
	file := command.Flags().StringP("config", "c", "", "a config `file` to take limits from")
	command.RunE = func(command *cobra.Command, args []string) error {
		limits := limit.Default()
		if *file != "" {
			cfg, err := loadConfig(*file)
			if err != nil {
				return err
			}
			limits = cfg.Limits
		}
		before, beforeErr := operand("old", args[0], access)
		after, afterErr := operand("new", args[1], access)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return report.failure(err)
		}
		changes, err := app.Compare(command.Context(), before, after, limits, log)
		if err != nil {
			return report.failure(fmt.Errorf("diff: %w", err))
		}
		err = report.print(changeReport{Report: changes}, gate.Scope{}, "Difference", "Not compared")
		if len(changes.Unknowns) == 0 {
			return err
		}
		return report.failure(errors.New("diff: a part of a catalog failed to load, so the comparison is incomplete"))
	}
	return command
}

// operand returns the source that an argument names. It is an image only if it cannot be a path, so that a slip in a path sends no credentials anywhere.
func operand(name, argument string, access config.Source) (config.Source, error) {
	s := access
	s.Name, s.Type = name, config.TypeFBC
	image, mustBeImage := strings.CutPrefix(argument, "docker://")
	first, _, _ := strings.Cut(argument, "/")
	if _, err := os.Lstat(first); !mustBeImage && (filepath.IsAbs(argument) || !errors.Is(err, fs.ErrNotExist)) {
		s.Path, err = filepath.Abs(argument)
		return s, err
	}
	s.Image = image
	if s.Check() != nil {
		// The argument is not quoted if it may hold a password.
		if strings.Contains(argument, "@") {
			argument = "the argument"
		}
		return s, fmt.Errorf("%s: %s is no file or folder, and no image such as registry.example.com/catalogs/index:v1", name, argument)
	}
	return s, nil
}
