package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"catalogsync/internal/daemon"
	"catalogsync/internal/output/export"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/redact"
	"catalogsync/internal/serve/httpserver"
	"catalogsync/internal/store"
)

func imagesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "images --catalog NAME [--server URL] [--config FILE] [--to PREFIX]",
		Short: "List the images that a catalog needs, or write the files that mirror them",
		Args:  cobra.NoArgs,
	}
	logs := addLogFlags(command, slog.LevelWarn)
	output := &choice{string(mirror.AsList), []string{
		string(mirror.AsList), string(mirror.AsJSON), string(mirror.AsMapping), string(mirror.AsSkopeo), string(mirror.AsIDMS),
	}}
	var request mirror.Request
	var server string
	var file configFlag
	command.Flags().VarP(output, "output", "o", "the form of the list")
	command.Flags().StringVar(&request.Catalog, "catalog", "", "the `name` of a source or a derived catalog")
	command.Flags().StringVar(&request.To, "to", "", "the mirror's `prefix`, for the images that rewriteImages does not match")
	command.Flags().StringVar(&server, "server", "", "ask the daemon at this `URL` (default "+defaultServer+")")
	command.Flags().StringVarP(&file.path, "config", "c", "", "ask this config `file`'s store, or the daemon that holds it")
	cobra.CheckErr(command.MarkFlagRequired("catalog"))
	command.RunE = func(command *cobra.Command, _ []string) error {
		err := request.Check()
		if err != nil {
			return usageError{fmt.Errorf("--to: %w", err)}
		}
		var report *mirror.Report
		if file.path == "" {
			report, err = daemonClient{Server: cmp.Or(server, defaultServer)}.Images(command.Context(), request)
		} else {
			report, err = imagesFromStore(command.Context(), file, server, request, logs.logger())
		}
		if err != nil {
			return err
		}
		return printImages(report, mirror.Format(output.value))
	}
	return command
}

func imagesFromStore(ctx context.Context, file configFlag, server string, request mirror.Request, log *slog.Logger) (*mirror.Report, error) {
	cfg, err := file.load()
	if err != nil {
		return nil, err
	}
	core, err := daemon.Open(cfg, log, daemon.OpenOptions{Dry: true, Lifetime: ctx})
	if errors.Is(err, store.ErrLocked) {
		return daemonClient{Server: cmp.Or(server, cfg.Listen.HTTP)}.Images(ctx, request)
	} else if err != nil {
		return nil, err
	}
	defer core.Close()
	report, err := core.ImagesUnder(ctx, cfg, request)
	if errors.Is(err, export.ErrUnknownCatalog) {
		return nil, unknownCatalog(request.Catalog, core.Status())
	}
	return report, err
}

// Images asks the daemon for the images that a catalog needs.
func (c daemonClient) Images(ctx context.Context, request mirror.Request) (*mirror.Report, error) {
	query := url.Values{"catalog": {request.Catalog}, "to": {request.To}}
	body, err := c.send(ctx, http.MethodGet, "/api/v1/images?"+query.Encode(), nil, httpserver.ImagesTimeout+10*time.Second)
	if refused, ok := errors.AsType[daemonError](err); ok && refused.code == http.StatusNotFound {
		state, err := c.Status(ctx)
		if err != nil {
			return nil, err
		}
		return nil, unknownCatalog(request.Catalog, state)
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	var report mirror.Report
	if err := json.NewDecoder(body).Decode(&report); err != nil {
		return nil, fmt.Errorf("the server does not answer as catalogsync does: %w", err)
	} else if report.Catalog != request.Catalog {
		// Any JSON object would otherwise pass for a catalog that needs nothing.
		return nil, errors.New("the server does not answer as catalogsync does: its reply is not about that catalog")
	}
	return &report, nil
}

func printImages(report *mirror.Report, format mirror.Format) error {
	output, err := report.Render(format)
	printWarnings(slices.Concat(report.Warnings, output.Warnings))
	if errors.Is(err, mirror.ErrNoDestination) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if _, err := os.Stdout.Write(output.Data); err != nil || len(report.Incomplete) == 0 {
		return err
	}
	for _, reason := range report.Incomplete {
		fmt.Fprintln(os.Stderr, "incomplete:", redact.Line(reason))
	}
	return fmt.Errorf("catalog %s may need more images than are known; list them again after a sync that succeeds", report.Catalog)
}

// printWarnings shows the first few of each kind, since thousands of tags would bury the rest.
func printWarnings(warnings []mirror.Warning) {
	const shownOfEach = 20
	var codes []mirror.Code
	messages := map[mirror.Code][]string{}
	for _, warning := range warnings {
		if messages[warning.Code] == nil {
			codes = append(codes, warning.Code)
		}
		messages[warning.Code] = append(messages[warning.Code], warning.Message)
	}
	for _, code := range codes {
		shown := messages[code]
		if hidden := len(shown) - shownOfEach; hidden > 0 {
			shown = append(shown[:shownOfEach], fmt.Sprintf("and %d more, which -o json lists", hidden))
		}
		for _, message := range shown {
			fmt.Fprintln(os.Stderr, redact.Line(fmt.Sprintf("warning %s: %s", code, message)))
		}
	}
}
