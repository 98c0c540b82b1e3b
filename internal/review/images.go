package review

import (
	"maps"
	"slices"
	"strings"

	"catalogsync/internal/imageref"
	"catalogsync/internal/manifest"
)

// readImages also takes the images in a container's flags and environment, which is how an operator is told what to run.
func (p *Profile) readImages(spec *csvSpec) {
	for _, image := range manifest.Images(spec) {
		p.Images = append(p.Images, image.Image)
	}
	for _, each := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := each.Spec.Template.Spec
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			for _, argument := range slices.Concat(container.Command, container.Args) {
				if flag, value, _ := strings.Cut(argument, "="); namesImage(flag, value) {
					p.Images = append(p.Images, value)
				}
			}
			for _, variable := range container.Env {
				if namesImage(variable.Name, variable.Value) {
					p.Images = append(p.Images, variable.Value)
				}
			}
		}
		for _, volume := range pod.Volumes {
			if volume.Image != nil {
				p.Images = append(p.Images, volume.Image.Reference)
			}
		}
	}
	p.Images = without(sorted(p.Images), []string{""})
}

func namesImage(variable, value string) bool {
	if strings.HasPrefix(variable, "RELATED_IMAGE_") && strings.ContainsAny(value, "/:") {
		return manifest.IsImage(value)
	}
	return strings.Contains(strings.ToUpper(variable), "IMAGE") && imageref.HasHost(value)
}

// organizationOf returns an image's registry with the first part of its path, unless that part is all of the path.
func organizationOf(image string) string {
	parts := strings.SplitN(imageref.Repository(image), "/", 3)
	return strings.Join(parts[:max(1, len(parts)-1)], "/")
}

func groupBy(images []string, key func(image string) string) map[string][]string {
	groups := map[string][]string{}
	for _, image := range images {
		name := key(image)
		groups[name] = append(groups[name], image)
	}
	return groups
}

func (c *comparison) compareImages() {
	added, removed := without(c.to.Images, c.from.Images), without(c.from.Images, c.to.Images)
	known := groupBy(c.from.Images, organizationOf)
	var unknown []string
	for organization, images := range groupBy(added, organizationOf) {
		if known[organization] == nil {
			unknown = append(unknown, organization+" (as in "+imageref.Repository(images[0])+")")
		}
	}
	c.risk(NewRegistry, false, c.wording("Runs images from a new registry or organization", "Runs images from"), sorted(unknown))

	var changes []string
	replaced := groupBy(removed, imageref.Repository)
	for _, image := range added {
		repository := imageref.Repository(image)
		if earlier := replaced[repository]; len(earlier) > 0 {
			changes = append(changes, image+" replaces "+strings.TrimPrefix(earlier[0], repository))
			replaced[repository] = earlier[1:]
		} else {
			changes = append(changes, c.wording("adds ", "")+image)
		}
	}
	for _, image := range sorted(slices.Concat(slices.Collect(maps.Values(replaced))...)) {
		changes = append(changes, "drops "+image)
	}
	c.change(TopicImages, "Images", changes)
}
