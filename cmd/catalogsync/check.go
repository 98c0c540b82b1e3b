package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/config"
	"catalogsync/internal/app"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
	"catalogsync/internal/words"
)

type checkReport struct {
	Valid    bool     `json:"valid"`
	Problems []string `json:"problems"`
	Sources  []string `json:"sources"`
	Catalogs []string `json:"catalogs"`
	// LeftOut has the files that --skip-files has passed over. Without that flag, Missing has those that do not exist.
	LeftOut []config.File `json:"leftOut,omitempty"`
	Missing []config.File `json:"missing,omitempty"`
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Check a config file, offline",
		Long: "Check a config file offline, and report every mistake with its key.\n\n" +
			"The keys and trusted roots of verify must be readable, since a daemon does not start without them.\n" +
			"A token, a CA file or a folder that is missing is named, and is no failure.",
		Example: "catalogsync check --config config.yaml --skip-files",
		Args:    cobra.NoArgs,
	}
	file, output := addConfigFlag(command), addOutputFlag(command)
	skipFiles := command.Flags().Bool("skip-files", false, "leave out the tokens, CA files, keys and folders, which only production may have, and list them")
	command.RunE = func(*cobra.Command, []string) error {
		report, invalid := check(*file, *skipFiles)
		return cmp.Or(printReport(output, report, report.print), app.Usage(invalid))
	}
	return command
}

func check(file string, skipFiles bool) (checkReport, error) {
	report := checkReport{Problems: []string{}, Sources: []string{}, Catalogs: []string{}}
	load := config.Load
	if skipFiles {
		load = config.LoadWithoutKeys
	}
	cfg, err := load(file)
	if err != nil {
		report.Problems = strings.Split(err.Error(), "\n")
		return report, err
	}
	report.Valid = true
	for _, source := range cfg.Sources {
		report.Sources = append(report.Sources, source.Name)
	}
	for _, catalog := range cfg.Catalogs {
		report.Catalogs = append(report.Catalogs, catalog.Name)
	}
	if skipFiles {
		report.LeftOut = cfg.Files()
	} else {
		report.Missing = lists.Filter(cfg.Files(), func(file config.File) bool { return isMissing(file.Path) })
	}
	return report, nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (r checkReport) print(w io.Writer) {
	if r.Valid {
		fmt.Fprintf(w, "The config is valid: %s, %s.\n", words.Count(len(r.Sources), "source"), words.Count(len(r.Catalogs), "derived catalog"))
	}
	list := func(title string, files []config.File) {
		if len(files) > 0 {
			fmt.Fprintln(w, title)
		}
		for _, file := range files {
			fmt.Fprintf(w, "  %s: %s\n", file.Key, redact.Line(file.Path))
		}
	}
	list("Left out, and not checked:", r.LeftOut)
	list("Missing on this machine:", r.Missing)
}
