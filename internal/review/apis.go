package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// CRD is one that a bundle ships, or that its CSV owns.
type CRD struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Scope is Namespaced or Cluster. Like Versions, it is empty if the CRD's manifest is missing.
	Scope    string       `json:"scope,omitempty"`
	Versions []CRDVersion `json:"versions,omitempty"`
	Owned    bool         `json:"owned"`

	json []byte
}

// CRDVersion is a version of a CRD.
type CRDVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
}

// crdOutline is a CRD of v1 or v1beta1, without its schemas.
type crdOutline struct {
	header
	Spec struct {
		Names      struct{ Kind string }
		Scope      string
		Version    string
		Versions   []CRDVersion
		Conversion struct {
			Strategy            string
			Webhook             struct{ ClientConfig struct{ URL string } }
			WebhookClientConfig struct{ URL string }
		}
	}
}

const maxCRDVersions = 40

func (p *Profile) readCRD(data []byte) (name string, err error) {
	var outline crdOutline
	if err := decodeBounded(data, &outline); err != nil {
		return "", err
	}
	spec := outline.Spec
	crd := CRD{Name: outline.Metadata.Name, Kind: spec.Names.Kind, Scope: cmp.Or(spec.Scope, "Namespaced"), Versions: spec.Versions, json: data}
	if len(crd.Versions) > maxCRDVersions {
		return "", fmt.Errorf("CRD %s has more than %d versions", crd.Name, maxCRDVersions)
	}
	if len(crd.Versions) == 0 {
		crd.Versions = []CRDVersion{{Name: spec.Version, Served: true, Storage: true}}
	}
	p.CRDs = append(p.CRDs, crd)
	if spec.Conversion.Strategy == "Webhook" {
		url := cmp.Or(spec.Conversion.Webhook.ClientConfig.URL, spec.Conversion.WebhookClientConfig.URL)
		p.Webhooks = append(p.Webhooks, Webhook{Name: crd.Name, Type: conversion, FailurePolicy: failClosed, URL: url})
	}
	return crd.Name, nil
}

func (p *Profile) readAPIs(spec *csvSpec) {
	ownedKinds := map[string]string{}
	p.ownedGroups = map[string]bool{}
	for _, owned := range spec.CustomResourceDefinitions.Owned {
		p.ownedGroups[groupOf(owned.Name)] = true
		ownedKinds[owned.Name] = owned.Kind
	}
	shipped := map[string]bool{}
	for i, crd := range p.CRDs {
		_, p.CRDs[i].Owned = ownedKinds[crd.Name]
		shipped[crd.Name] = true
	}
	for name, kind := range ownedKinds {
		if !shipped[name] {
			p.CRDs = append(p.CRDs, CRD{Name: name, Kind: kind, Owned: true})
		}
	}
	slices.SortStableFunc(p.CRDs, func(a, b CRD) int { return cmp.Compare(a.Name, b.Name) })

	for _, api := range spec.APIServiceDefinitions.Owned {
		p.APIServices = append(p.APIServices, fmt.Sprintf("%s (%s/%s)", api.Kind, api.Group, api.Version))
		p.aggregatedAPIs = append(p.aggregatedAPIs, api.Group+"/"+api.Version)
	}
	p.APIServices = sorted(p.APIServices)
}

// crd returns nil if the bundle has none of that name.
func (p *Profile) crd(name string) *CRD {
	if i, found := slices.BinarySearchFunc(p.CRDs, name, func(crd CRD, name string) int { return cmp.Compare(crd.Name, name) }); found {
		return &p.CRDs[i]
	}
	return nil
}

// owns reports whether a resource, or a subresource, belongs to a CRD that the bundle ships and owns.
func (p *Profile) owns(group, resource string) bool {
	plural, _, _ := strings.Cut(resource, "/")
	crd := p.crd(plural + "." + group)
	return crd != nil && crd.Owned && crd.json != nil && groupOf(crd.Name) == group
}

// isOwnAPI reports whether a resource is the operator's own. Any bundle can claim a CRD, so a new claim counts
// only in a group that the operator had already, and not in one that the platform shares out among many.
func (c *comparison) isOwnAPI(group, resource string) bool {
	return c.to.owns(group, resource) && (c.from.owns(group, resource) || c.isOwnGroup(group))
}

func (c *comparison) isOwnGroup(group string) bool {
	isShared := slices.ContainsFunc(platformDomains, func(domain string) bool { return strings.HasSuffix("."+group, "."+domain) })
	return !isShared && (c.isInstall || c.from.ownedGroups[group])
}

var platformDomains = []string{"k8s.io", "kubernetes.io", "openshift.io", "monitoring.coreos.com", "operators.coreos.com"}

func groupOf(crdName string) string {
	_, group, _ := strings.Cut(crdName, ".")
	return group
}

func (c *comparison) compareAPIs() {
	var removed, added []string
	for _, before := range c.from.CRDs {
		if after := c.to.crd(before.Name); after == nil || before.Owned && !after.Owned {
			removed = append(removed, "CRD "+before.Name)
		}
	}
	for _, api := range without(c.from.APIServices, c.to.APIServices) {
		removed = append(removed, "APIService for "+api)
	}
	c.risk(APIRemoved, false, "No longer owns these APIs, so nothing may look after their objects", removed)

	for _, after := range c.to.CRDs {
		before := c.from.crd(after.Name)
		if before == nil {
			added = append(added, "CRD "+after.Name)
			continue
		}
		for _, version := range without(after.servedVersions(), before.servedVersions()) {
			added = append(added, "version "+version+" of "+clip(after.Name))
		}
	}
	for _, api := range without(c.to.APIServices, c.from.APIServices) {
		added = append(added, "APIService for "+api)
	}
	c.change(TopicAPIs, c.wording("New APIs", "APIs"), added)
}

// compareClaims finds the APIs that a bundle may take over from somebody else. It needs no rule for that, since OLM does it with its own rights.
func (c *comparison) compareClaims() {
	c.risk(NewWebhook, true, c.wording("Adds", "Has")+" APIServices, which get every request for these APIs, and make discovery fail while they are down",
		sorted(without(c.to.aggregatedAPIs, c.from.aggregatedAPIs)))

	var claimed []string
	for _, after := range c.to.CRDs {
		before := c.from.crd(after.Name)
		isNew := before == nil || after.Owned && !before.Owned
		if isNew && after.json != nil && !c.isInstall && !c.isOwnGroup(groupOf(after.Name)) {
			claimed = append(claimed, after.Name)
		}
	}
	c.risk(NewRights, false, "Claims CRDs in API groups that are not its own, and OLM overwrites any that the cluster has under these names", claimed)
}

func (crd *CRD) servedVersions() []string {
	var names []string
	for _, version := range crd.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}
