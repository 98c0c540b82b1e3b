package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"catalogsync/internal/app"
	"catalogsync/internal/output/mirror"
)

// clusterFiles are the flags of the commands that can write the files which point a cluster at a mirror.
type clusterFiles struct{ dir, namespace string }

func addClusterFilesFlags(command *cobra.Command) *clusterFiles {
	var flags clusterFiles
	command.Flags().StringVar(&flags.dir, "cluster-files", "", "write the files that point a cluster at the mirror into this `folder`")
	command.Flags().StringVar(&flags.namespace, "namespace", "openshift-marketplace", "the `namespace` of the CatalogSource among those files")
	return &flags
}

func (flags *clusterFiles) check() error {
	if len(validation.IsDNS1123Label(flags.namespace)) > 0 {
		return app.Usage(fmt.Errorf("--namespace: %q is not the name of a namespace", flags.namespace))
	}
	return nil
}

// write returns the paths of the files, each on a line, and the warnings that only they have.
func (flags *clusterFiles) write(report *mirror.Report) (mirror.Output, error) {
	files, warnings, err := report.ClusterFiles(flags.namespace)
	if err != nil {
		return mirror.Output{}, err
	}
	written := mirror.Output{Warnings: warnings}
	for _, file := range files {
		path := filepath.Join(flags.dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return written, err
		}
		if err := os.WriteFile(path, file.Data, 0o644); err != nil {
			return written, err
		}
		written.Data = fmt.Appendln(written.Data, path)
	}
	return written, nil
}
