package mirror

import (
	"errors"

	"catalogsync/internal/archive"
)

// CatalogImage is the image of the catalog itself.
type CatalogImage struct {
	// Reference has a tag, which follows the catalog.
	Reference string `json:"image"`
	// Runs is set if the image has opm, and so can be the pod of a CatalogSource.
	Runs bool `json:"runs"`
}

// ClusterFiles returns all that points a cluster at the mirror and at the catalog's image, if it has one. namespace is the CatalogSource's.
func (r *Report) ClusterFiles(namespace string) ([]archive.File, []Warning, error) {
	if len(r.Incomplete) > 0 {
		return nil, nil, nil
	}
	files, warnings, err := r.renderContainerd()
	if err != nil {
		return nil, nil, err
	}
	add := func(name string, render func() (Output, error)) {
		output, failure := render()
		files, err = append(files, archive.File{Path: name, Data: output.Data}), errors.Join(err, failure)
	}
	add("idms.yaml", r.renderIDMS)
	add("itms.yaml", r.renderITMS)
	add("registries.conf", r.renderCRIO)
	if r.CatalogImage.Reference != "" {
		add("catalogsource.yaml", r.catalogSource(namespace).render)
		add("clustercatalog.yaml", r.clusterCatalog().render)
	}
	return files, warnings, err
}

type catalogSourceSpec struct {
	SourceType string `yaml:"sourceType"`
	Image      string `yaml:"image"`
	Pod        struct {
		SecurityContext string            `yaml:"securityContextConfig"`
		ExtractContent  map[string]string `yaml:"extractContent,omitempty"`
	} `yaml:"grpcPodConfig"`
	UpdateStrategy struct {
		RegistryPoll struct {
			Interval string `yaml:"interval"`
		} `yaml:"registryPoll"`
	} `yaml:"updateStrategy"`
}

func (r *Report) catalogSource(namespace string) object[catalogSourceSpec] {
	spec := catalogSourceSpec{SourceType: "grpc", Image: r.CatalogImage.Reference}
	spec.Pod.SecurityContext, spec.UpdateStrategy.RegistryPoll.Interval = "restricted", "10m"
	if !r.CatalogImage.Runs {
		spec.Pod.ExtractContent = map[string]string{"catalogDir": "/configs"}
	}
	return object[catalogSourceSpec]{"operators.coreos.com/v1alpha1", "CatalogSource", metadata{r.Catalog, namespace}, spec}
}

type clusterCatalogSpec struct {
	Source struct {
		Type  string `yaml:"type"`
		Image struct {
			Ref         string `yaml:"ref"`
			PollMinutes int    `yaml:"pollIntervalMinutes"`
		} `yaml:"image"`
	} `yaml:"source"`
}

func (r *Report) clusterCatalog() object[clusterCatalogSpec] {
	var spec clusterCatalogSpec
	spec.Source.Type, spec.Source.Image.Ref, spec.Source.Image.PollMinutes = "Image", r.CatalogImage.Reference, 10
	return object[clusterCatalogSpec]{"olm.operatorframework.io/v1", "ClusterCatalog", metadata{Name: r.Catalog}, spec}
}
