package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"catalogsync/internal/words"
)

type checkReport struct {
	Valid    bool     `json:"valid"`
	Problems []string `json:"problems"`
	Sources  []string `json:"sources"`
	Catalogs []string `json:"catalogs"`
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{Use: "check --config FILE", Short: "Check a config file, offline", Args: cobra.NoArgs}
	file, output := addConfigFlag(command), addOutputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		cfg, invalid := loadConfig(*file)
		report := checkReport{invalid == nil, []string{}, []string{}, []string{}}
		if invalid != nil {
			report.Problems = strings.Split(invalid.Error(), "\n")
		} else {
			for _, source := range cfg.Sources {
				report.Sources = append(report.Sources, source.Name)
			}
			for _, catalog := range cfg.Catalogs {
				report.Catalogs = append(report.Catalogs, catalog.Name)
			}
		}
		err := printReport(output, report, func(w io.Writer) {
			if report.Valid {
				fmt.Fprintf(w, "The config is valid: %s, %s.\n",
					words.Count(len(report.Sources), "source"), words.Count(len(report.Catalogs), "derived catalog"))
			}
		})
		return cmp.Or(err, invalid)
	}
	return command
}
