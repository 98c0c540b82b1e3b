package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"catalogsync/internal/app"
	"catalogsync/internal/cluster"
	"catalogsync/internal/redact"
	"catalogsync/internal/report/doctor"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/words"
)

var errNoCatalogs = errors.New("give --server or --config")

type doctorRequest struct {
	doctor.Options
	clusters  *clusterFlags
	files     []string
	target    app.Target
	config    string
	openShift string
}

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [--cluster CLUSTER]... [-f PATH]... [--server URL] [--config FILE]",
		Short: "Find the risks in Subscriptions and ClusterExtensions, and what blocks an OpenShift upgrade",
		Long: "Find the risks in the Subscriptions and ClusterExtensions of clusters, or of files. It changes nothing, and exits 1 if it finds one.\n" +
			"With --server or --config, it also holds them against the catalogs. With both -f and a cluster, it checks the files as if they were applied there.",
		Example: "  catalogsync doctor --config config.yaml --cluster prod\n" +
			"  kubectl kustomize overlays/prod | catalogsync doctor --config config.yaml --cluster prod -f -\n" +
			"  catalogsync doctor --config config.yaml --cluster prod --openshift 4.19 --next v4-19",
		Args: cobra.NoArgs,
	}
	output, logger := addOutputFlag(command), addLogFlags(command, slog.LevelWarn)
	r, flags := doctorRequest{clusters: addClusterFlags(command, "check this")}, command.Flags()
	flags.StringArrayVarP(&r.files, "filename", "f", nil, "check the manifests at this `path`: a file, a folder, or - for stdin (repeatable)")
	flags.StringVarP(&r.clusters.options.Namespace, "namespace", "n", "", "look at this `namespace` only (default: all)")
	flags.StringVar(&r.target.Server, "server", "", "take the catalogs from the daemon at this `URL`")
	flags.StringVarP(&r.config, "config", "c", "", "take the catalogs from this config `file`'s store, or from the daemon that holds it")
	flags.StringVar(&r.target.TokenFile, "token-file", "", "the `file` with the webhook token, which a daemon needs to fetch a bundle")
	flags.StringVar(&r.openShift, "openshift", "", "name what blocks the upgrade to this `version` of OpenShift, and give the order of steps")
	flags.StringVar(&r.Next, "next", "", "with --openshift, also check this `catalog`, which is the one for that version")
	flags.StringVar(&r.GlobalNamespace, "global-namespace", "", "the `namespace` whose catalogs all namespaces see (default: told from the objects)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := r.check(); err != nil {
			return app.Usage(err)
		}
		report, err := r.examine(command.Context(), logger())
		if err != nil {
			return err
		}
		if err := printReport(output, report, func(w io.Writer) { printRisks(w, report, r.openShift) }); err != nil {
			return err
		}
		return r.outcome(report)
	}
	return command
}

// repeat returns the command with the flags that bear on its result, but for the files.
func (r *doctorRequest) repeat() string {
	text := "catalogsync doctor"
	add := func(flag, value string) {
		if value != "" {
			text += fmt.Sprintf(" --%s %s", flag, redact.ShellWord(value))
		}
	}
	add("config", r.config)
	// A URL may hold a password.
	add("server", redact.Error(errors.New(r.target.Server)).Error())
	add("token-file", r.target.TokenFile)
	add("kubeconfig", r.clusters.options.Kubeconfig)
	for _, target := range r.clusters.targets {
		add("cluster", strings.TrimSuffix(target.Name+"="+target.Path, "="))
	}
	add("namespace", r.clusters.options.Namespace)
	add("global-namespace", r.GlobalNamespace)
	add("openshift", r.openShift)
	add("next", r.Next)
	return text
}

func (r *doctorRequest) check() (err error) {
	if r.openShift != "" {
		if r.OpenShift, err = doctor.ParseOpenShift(r.openShift); err != nil {
			return fmt.Errorf("--openshift: %w", err)
		}
	}
	readsStdin := func(target cluster.Target) bool { return target.Path == cluster.Stdin }
	switch {
	case r.Next != "" && r.OpenShift == nil:
		return errors.New("--next needs --openshift")
	case r.Next != "" && r.config == "" && r.target.Server == "":
		return errors.New("--next needs --server or --config")
	case slices.Contains(r.files, cluster.Stdin) && slices.ContainsFunc(r.clusters.targets, readsStdin):
		return errors.New("-f and --cluster cannot both read stdin")
	case r.config != "":
		if r.target.Config, err = loadConfig(r.config); err != nil {
			return err
		}
	}
	if r.readsClusters() && len(r.clusters.targets) == 0 {
		_, err = cluster.Connect(r.clusters.options.Kubeconfig, "")
	}
	return err
}

func (r *doctorRequest) readsClusters() bool { return len(r.files) == 0 || r.clusters.given() }

// examine returns a report even if the catalogs are unavailable, or some of the clusters.
func (r *doctorRequest) examine(ctx context.Context, log *slog.Logger) (report doctor.Report, err error) {
	var files *doctor.Files
	if len(r.files) > 0 {
		options := doctor.FileOptions{Namespace: r.clusters.options.Namespace, Command: r.repeat(), AreForOneCluster: r.readsClusters()}
		if files, err = doctor.ReadFiles(r.files, options); err != nil {
			return report, app.Usage(err)
		}
		report = files.Report
	}
	r.Unavailable, r.Several = errNoCatalogs, len(r.clusters.targets) > 1
	if r.target.Config != nil || r.target.Server != "" {
		var backend app.Backend
		if backend, r.Unavailable = app.Open(ctx, r.target, log); r.Unavailable == nil {
			defer backend.Close()
			r.Bundles = doctorBundles{backend}
			r.Catalogs, r.Unavailable = backend.Graphs(ctx)
		}
	}
	d, err := doctor.New(r.Options)
	if err != nil {
		return report, err
	}
	if !r.readsClusters() {
		return doctor.Join(report, d.Report(), d.ExamineFiles(ctx, files)), nil
	}
	options := r.clusters.options
	options.Surroundings = true
	var wasAnyRead atomic.Bool
	reports, failures := cluster.Each(ctx, r.clusters.orCurrent(), options, func(c *cluster.Cluster) (doctor.Report, error) {
		wasAnyRead.Store(true)
		// A dump that lacks the operators must not pass for a sound cluster. What an account may not read is only skipped.
		failure := c.Failure()
		if c.Client == nil {
			failure = c.Incomplete()
		}
		return d.ExamineCluster(ctx, c, files, options.Timeout), failure
	})
	report = doctor.Join(slices.Concat([]doctor.Report{report, d.Report()}, reports)...)
	report.Unreadable = failures
	if !wasAnyRead.Load() {
		return report, failures.Err()
	}
	return report, nil
}

func (r *doctorRequest) outcome(report doctor.Report) error {
	switch {
	case len(report.Unreadable) > 0:
		return report.Unreadable.Err()
	case r.Unavailable != nil && !errors.Is(r.Unavailable, errNoCatalogs):
		// A pipeline that asked for these checks must not pass without them.
		return fmt.Errorf("read the catalogs: %w", r.Unavailable)
	case len(report.Unsynced) > 0:
		return fmt.Errorf("the Subscriptions to %s were not checked, since a source has never been synced; run `catalogsync sync` first",
			strings.Join(report.Unsynced, ", "))
	case report.Incomplete:
		return errors.New("not all of the manifests were checked; see what was skipped")
	case len(report.Risks) > 0:
		return errReported
	}
	return nil
}

type doctorBundles struct{ app.Backend }

func (b doctorBundles) ServiceAccounts(ctx context.Context, catalog, pkg, bundle string) ([]string, error) {
	question := explain.Question{Catalog: catalog, Package: pkg, Version: bundle}
	reviewed, err := b.Review(ctx, upgrade.Question{Question: question, From: upgrade.FromNothing})
	if err != nil {
		return nil, err
	}
	return reviewed.Profile.ServiceAccounts, nil
}

func printRisks(w io.Writer, report doctor.Report, openShift string) {
	in := func(name string) string {
		if name == "" {
			return ""
		}
		return "[" + name + "] "
	}
	for _, risk := range report.Risks {
		fmt.Fprintf(w, "%s%s: %s\n", in(risk.Cluster), risk.Object, risk.Code)
		fmt.Fprintf(w, "  Problem:      %s\n  Consequence:  %s\n  Fix:          %s\n", risk.Problem, risk.Consequence, risk.Fix)
		for line := range strings.Lines(risk.Example) {
			fmt.Fprintf(w, "%18s%s\n", "", strings.TrimSuffix(line, "\n"))
		}
		fmt.Fprintln(w)
	}
	for _, order := range report.Order {
		fmt.Fprintf(w, "%sOrder for OpenShift %s:\n", in(order.Cluster), redact.Line(openShift))
		for i, step := range order.Steps {
			fmt.Fprintf(w, "  %d. %s\n", i+1, step)
		}
		fmt.Fprintln(w)
	}
	for _, skipped := range report.Skipped {
		fmt.Fprintln(w, "Skipped", skipped)
	}
	if report.Unapplied > 0 {
		fmt.Fprintf(w, "Skipped what OLM reports of %s, since the files have no status\n", words.Count(report.Unapplied, "Subscription"))
	}
	if len(report.NotInFiles) > 0 {
		fmt.Fprintln(w, "Skipped the kinds that the files do not have:", strings.Join(report.NotInFiles, ", "))
	}
	fmt.Fprintln(w, doctorVerdict(report))
}

func doctorVerdict(report doctor.Report) string {
	checked := words.Count(report.Subscriptions, "Subscription")
	if report.Extensions > 0 {
		checked += ", " + words.Count(report.Extensions, "ClusterExtension")
	}
	checked += " and " + words.Count(report.InstallPlans, "InstallPlan")
	switch {
	case len(report.Risks) > 0:
		return fmt.Sprintf("%s found in %s.", words.Count(len(report.Risks), "risk"), checked)
	case report.Subscriptions+report.Extensions+report.InstallPlans+len(report.Order) == 0:
		return "Nothing was checked: no Subscription, ClusterExtension or InstallPlan was read."
	case len(report.Unreadable) > 0:
		return fmt.Sprintf("The result does not cover %s that could not be read.\nNo risks found in %s.", words.Count(len(report.Unreadable), "cluster"), checked)
	case len(report.Skipped)+len(report.NotInFiles) > 0:
		return fmt.Sprintf("The result does not cover what was skipped.\nNo risks found in %s.", checked)
	}
	return fmt.Sprintf("No risks found in %s.", checked)
}
