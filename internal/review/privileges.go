package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Privilege is a way in which a deployment's pods reach past an ordinary container.
type Privilege struct {
	Deployment string `json:"deployment"`
	// What follows the deployment's name in a sentence, as in "runs privileged".
	What string `json:"what"`
}

type deployment struct{ name, account string }

const (
	runsPrivileged = "runs privileged"
	runsAsRoot     = "runs as root"
	addsCapability = "adds the capability "
	mountsHostPath = "mounts the node's "
	readOnly       = " read-only"
	// These two are what a pod gets if it says nothing.
	mayRunAsRoot      = "may run as root, since it does not set runAsNonRoot"
	keepsCapabilities = "keeps the default capabilities, since it does not drop ALL"
)

func (p *Profile) readDeployments(spec *csvSpec) {
	for _, each := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := &each.Spec.Template.Spec
		name := clip(each.Name)
		p.deployments = append(p.deployments, deployment{name, cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, defaultAccount)})
		for _, what := range sorted(privilegesOfPod(pod)) {
			p.Privileges = append(p.Privileges, Privilege{name, what})
		}
	}
}

type privileges []string

func (p *privileges) addIf(has bool, what string) {
	if has {
		*p = append(*p, what)
	}
}

func privilegesOfPod(pod *corev1.PodSpec) []string {
	var found privileges
	found.addIf(pod.HostNetwork, "uses the node's network")
	found.addIf(pod.HostPID, "sees the node's processes")
	found.addIf(pod.HostIPC, "shares the node's IPC")

	written := map[string]bool{}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		found.addContext(ptr.Deref(pod.SecurityContext, corev1.PodSecurityContext{}), ptr.Deref(container.SecurityContext, corev1.SecurityContext{}))
		for _, port := range container.Ports {
			found.addIf(port.HostPort != 0, fmt.Sprintf("listens on the node's port %d", port.HostPort))
		}
		for _, mount := range container.VolumeMounts {
			written[mount.Name] = written[mount.Name] || !mount.ReadOnly
		}
	}
	for _, volume := range pod.Volumes {
		if volume.HostPath != nil {
			found.addIf(written[volume.Name], mountsHostPath+volume.HostPath.Path)
			found.addIf(!written[volume.Name], mountsHostPath+volume.HostPath.Path+readOnly)
		}
	}
	return found
}

// addContext adds the privileges of one container, whose settings override those of its pod.
func (p *privileges) addContext(pod corev1.PodSecurityContext, own corev1.SecurityContext) {
	p.addIf(ptr.Deref(own.Privileged, false), runsPrivileged)
	p.addIf(ptr.Deref(own.ProcMount, "") == corev1.UnmaskedProcMount, "sees /proc unmasked")

	user := cmp.Or(own.RunAsUser, pod.RunAsUser)
	p.addIf(user != nil && *user == 0, runsAsRoot)
	p.addIf(user == nil && !ptr.Deref(cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot), false), mayRunAsRoot)

	capabilities := ptr.Deref(own.Capabilities, corev1.Capabilities{})
	for _, capability := range capabilities.Add {
		*p = append(*p, addsCapability+strings.TrimPrefix(strings.ToUpper(string(capability)), "CAP_"))
	}
	dropsAll := slices.ContainsFunc(capabilities.Drop, func(name corev1.Capability) bool { return strings.EqualFold(string(name), "ALL") })
	p.addIf(!dropsAll, keepsCapabilities)

	seccomp := cmp.Or(own.SeccompProfile, pod.SeccompProfile)
	p.addIf(seccomp != nil && seccomp.Type == corev1.SeccompProfileTypeUnconfined, "turns off seccomp")
	appArmor := cmp.Or(own.AppArmorProfile, pod.AppArmorProfile)
	p.addIf(appArmor != nil && appArmor.Type == corev1.AppArmorProfileTypeUnconfined, "turns off AppArmor")
	seLinux := ptr.Deref(cmp.Or(own.SELinuxOptions, pod.SELinuxOptions), corev1.SELinuxOptions{})
	p.addIf(seLinux.Type != "" && seLinux.Type != "container_t", "has the SELinux type "+clip(seLinux.Type))
	for _, windows := range []*corev1.WindowsSecurityContextOptions{own.WindowsOptions, pod.WindowsOptions} {
		p.addIf(windows != nil && ptr.Deref(windows.HostProcess, false), "runs as a process of a Windows node")
	}
}

// impliedBy lists the privileges that each give at least as much as this one.
func impliedBy(what string) []string {
	switch {
	case what == mayRunAsRoot:
		return []string{what, runsAsRoot}
	case what == keepsCapabilities, strings.HasPrefix(what, addsCapability):
		return []string{what, runsPrivileged, addsCapability + "ALL"}
	default:
		return []string{what, strings.TrimSuffix(what, readOnly)}
	}
}

func (c *comparison) comparePrivileges() {
	before, after := c.from.deploymentNames(), c.to.deploymentNames()
	had, hadAnywhere, hadInRemoved := map[Privilege]bool{}, map[string]bool{}, map[string]bool{}
	for _, privilege := range c.from.Privileges {
		had[privilege] = true
		hadAnywhere[privilege.What] = true
		hadInRemoved[privilege.What] = hadInRemoved[privilege.What] || !after[privilege.Deployment]
	}

	var asked, loosened []string
	for _, privilege := range c.to.Privileges {
		name := privilege.Deployment
		isDefault := privilege.What == mayRunAsRoot || privilege.What == keepsCapabilities
		isKnown := slices.ContainsFunc(impliedBy(privilege.What), func(what string) bool {
			// A deployment with a new name may be one that was renamed.
			return had[Privilege{name, what}] || !before[name] && (hadInRemoved[what] || isDefault && hadAnywhere[what])
		})
		switch {
		case isKnown:
		case isDefault:
			loosened = append(loosened, "deployment "+name+" "+privilege.What)
		default:
			asked = append(asked, "deployment "+name+" "+privilege.What)
		}
	}
	c.risk(NewPrivilege, true, c.wording("Pods gain privileges", "Pods have privileges"), asked)
	if !c.isInstall {
		c.risk(NewPrivilege, false, "Pods are less confined than before", loosened)
	}
}

func (p *Profile) deploymentNames() map[string]bool {
	names := map[string]bool{}
	for _, each := range p.deployments {
		names[each.name] = true
	}
	return names
}
