package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"catalogsync/catalog"
	"catalogsync/internal/lists"
	"catalogsync/internal/status"
)

// This file has what OLM v0 asks of a CSV once it has created it. The resolver knows none of this, and takes no other version instead.

func (x *examination) examineRequirements(ctx context.Context, op *operator) {
	bundle := op.latest()
	// The catalog holds no CSV of a version that it does not serve, and OLM has judged the one in the cluster.
	if op.pkg == nil || bundle == nil || op.pkg.Bundle(bundle.Name) == nil {
		return
	}
	// A Subscription calls its CSV installed while that still waits for its requirements.
	if op.csv != nil && op.csv.Status.Phase == v1alpha1.CSVPhasePending {
		x.examineKubernetes(op, op.running())
	}
	if op.coming != nil {
		x.examineKubernetes(op, op.coming)
	}
	g := x.groupOf(op.Namespace)
	if op.hasPassed(g) || (op.coming == nil && g == nil) || x.isDaemonOld() {
		return
	}
	switch declared, err := x.declaredBy(ctx, op, bundle); {
	case err != nil:
		x.report.skip("what the CSV of %s declares: %v", bundle.Name, err)
	case len(declared.RefusedByOLMv0) > 0:
		x.report.add(op.risk("not-installable", fmt.Sprintf("In %s, %s.", bundle.Name, strings.Join(declared.RefusedByOLMv0, "; ")),
			"OLM fails the CSV, or never runs it.", "Block that version in the catalog, and tell its author."))
	case g != nil:
		x.examineInstallModes(op, g, declared)
	}
}

func (d *Doctor) declaredBy(ctx context.Context, op *operator, bundle *catalog.Bundle) (status.Declared, error) {
	found, isKnown := d.declared[bundle]
	if !isKnown {
		found.value, found.err = d.Bundles.Declared(ctx, op.served.Name, op.Package, bundle.Name)
		d.declared[bundle] = found
	}
	return found.value, found.err
}

func (x *examination) examineInstallModes(op *operator, g *group, declared status.Declared) {
	targets, _ := x.targetsOf(g)
	modes, err := v1alpha1.NewInstallModeSet(declared.InstallModes)
	if len(declared.InstallModes) == 0 {
		x.report.skip("the install modes of %s, which only its image names", declared.Bundle)
		return
	} else if err != nil || len(targets) == 0 || modes.Supports(op.Namespace, targets) == nil {
		return
	}
	supported := lists.Filter(declared.InstallModes, func(mode v1alpha1.InstallMode) bool { return mode.Supported })
	names := lists.Map(supported, func(mode v1alpha1.InstallMode) string { return string(mode.Type) })
	watched := "all namespaces"
	if targets[0] != "" {
		watched = list(targets)
	}
	fix := "Change the group's spec.targetNamespaces to fit one of those modes, or install the operator in a namespace with such a group."
	if modes[v1alpha1.InstallModeTypeAllNamespaces] {
		fix = "Install it in a namespace whose OperatorGroup has neither spec.targetNamespaces nor spec.selector."
	}
	problem := fmt.Sprintf("%s supports only %s, and %s targets %s.", declared.Bundle, list(names), g.Object, watched)
	x.report.add(op.risk("install-mode", problem, "OLM fails the CSV, with the reason UnsupportedOperatorGroup.", fix))
}

func (x *examination) examineKubernetes(op *operator, bundle *catalog.Bundle) {
	wanted := bundle.Needs().MinKubeVersion
	lowest, err := semver.Parse(strings.TrimPrefix(wanted, "v"))
	if err != nil {
		return
	}
	// As OLM does, take a vendor's 1.34.2-gke.1 for 1.34.2.
	core, _, _ := strings.Cut(x.kubernetes, "-")
	has, err := semver.ParseTolerant(core)
	switch {
	case err == nil && lowest.LTE(has), err != nil && x.platform != nil && runsOn(bundle, *x.platform):
	case err != nil && x.platform == nil:
		x.report.skip("minKubeVersion, since the cluster's version is not known")
	default:
		if err != nil {
			core = "that of OpenShift " + release(*x.platform)
		}
		x.report.add(op.risk("kubernetes-too-old", fmt.Sprintf("%s needs Kubernetes %s, and the cluster has %s.", bundle.Name, wanted, core),
			"OLM keeps the CSV Pending.", "Upgrade the cluster, or set the catalog's kubernetesVersion, so that it serves only what the cluster can run."))
	}
}
