package config

import "fmt"

// keyedPath is a key that names a file or a folder.
type keyedPath struct {
	key   string
	value *string
}

// paths returns those that are set.
func (c *Config) paths() (paths []keyedPath) {
	add := func(key string, value *string) {
		if *value != "" {
			paths = append(paths, keyedPath{key, value})
		}
	}
	addAccess := func(prefix string, caFile *string, token *Token) {
		add(prefix+"caFile", caFile)
		add(prefix+"authorizationToken.file", &token.File)
	}
	add("dataDir", &c.DataDir)
	add("webhookTokenFile", &c.WebhookTokenFile)
	for i := range c.Registries {
		addAccess(fmt.Sprintf("registries[%d].", i), &c.Registries[i].CAFile, &c.Registries[i].AuthorizationToken)
	}
	for i := range c.Sources {
		s, prefix := &c.Sources[i], fmt.Sprintf("sources[%d].", i)
		add(prefix+"path", &s.Path)
		addAccess(prefix, &s.CAFile, &s.AuthorizationToken)
		addAccess(prefix+"publish.", &s.Publish.CAFile, &s.Publish.AuthorizationToken)
		for k := range s.Verify.PublicKeys {
			add(fmt.Sprintf("%sverify.publicKeys[%d]", prefix, k), &s.Verify.PublicKeys[k])
		}
		add(prefix+"verify.trustedRoot", &s.Verify.TrustedRoot)
	}
	for i := range c.Catalogs {
		publish := &c.Catalogs[i].Publish
		addAccess(fmt.Sprintf("catalogs[%d].publish.", i), &publish.CAFile, &publish.AuthorizationToken)
	}
	return paths
}

// File is a file or a folder that a config needs.
type File struct {
	Key  string `json:"key"`
	Path string `json:"path"`
}

// Files lists the tokens, certificates, keys and folders that the config names. The data folder is not among them, since it is made when needed.
func (c *Config) Files() (files []File) {
	for _, path := range c.paths() {
		if path.value != &c.DataDir {
			files = append(files, File{path.key, *path.value})
		}
	}
	return files
}
