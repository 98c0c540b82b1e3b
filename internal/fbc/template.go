package fbc

var templateTypes = map[string]string{"olm.semver": "semver", "olm.template.basic": "basic", "olm.template.substitutes": "substitutes"}

// TemplateType returns the type by which `opm alpha render-template` knows the blob, or "" if it is no catalog template.
func (h Head) TemplateType() string { return templateTypes[h.Schema] }
