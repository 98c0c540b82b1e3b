package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"catalogsync/internal/cluster"
)

// clusterFlags name the clusters that a command reads.
type clusterFlags struct {
	targets clusterTargets
	options cluster.Options
	command *cobra.Command
}

// addClusterFlags adds --cluster, --kubeconfig and --cluster-timeout. purpose begins the help of the first, as in "check this".
func addClusterFlags(command *cobra.Command, purpose string) *clusterFlags {
	flags := clusterFlags{command: command}
	command.Flags().Var(&flags.targets, "cluster", purpose+" `cluster`: a kubeconfig context, or NAME=DUMP for a file, a folder or - (repeatable)")
	command.Flags().StringVar(&flags.options.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as kubectl, or the pod's account)")
	command.Flags().DurationVar(&flags.options.Timeout, "cluster-timeout", cluster.DefaultTimeout, "the `time` after which a cluster counts as unreadable")
	return &flags
}

// given reports whether the user has named a cluster. A kubeconfig alone names its current context.
// An empty one counts, so that a shell variable which is unset does not turn the check of clusters off.
func (f *clusterFlags) given() bool {
	return len(f.targets) > 0 || f.command.Flags().Changed("kubeconfig")
}

// orCurrent returns the clusters that were named, or else the current context.
func (f *clusterFlags) orCurrent() []cluster.Target {
	if len(f.targets) == 0 {
		return []cluster.Target{{}}
	}
	return f.targets
}

// fleet reads what those clusters run.
func (f *clusterFlags) fleet(ctx context.Context) cluster.Fleet {
	return cluster.ReadFleet(ctx, f.orCurrent(), f.options)
}

// clusterTargets is the value of --cluster.
type clusterTargets []cluster.Target

func (t *clusterTargets) String() string { return "" }
func (t *clusterTargets) Type() string   { return "cluster" }

func (t *clusterTargets) Set(text string) error {
	target, err := cluster.ParseTarget(text)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(*t, func(other cluster.Target) bool { return other.Name == target.Name }):
		return fmt.Errorf("%q is given twice; put all of one cluster's files into a folder", target.Name)
	case target.Path == cluster.Stdin && slices.ContainsFunc(*t, func(other cluster.Target) bool { return other.Path == cluster.Stdin }):
		return errors.New("only one cluster can be read from stdin")
	}
	*t = append(*t, target)
	return nil
}
