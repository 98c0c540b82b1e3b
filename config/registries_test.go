package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLongestEntryUnderRegistriesWins(t *testing.T) {
	dir := t.TempDir()
	cfg := mustLoad(t, dir, minimal+`registries:
  - {host: r.example.com/team/, authorizationToken: {file: pull.json}, caFile: ca.pem}
  - {host: "*"}
  - {host: r.example.com}
`)
	for repository, want := range map[string]string{
		"r.example.com/team/x":      "r.example.com/team/",
		"r.example.com/teammate/x":  "r.example.com",
		"r.example.com:5000/team/x": "*",
		"r.example.com.evil.test/x": "*",
	} {
		if got := cfg.Registries.For(repository).Host; got != want {
			t.Errorf("%s goes by %s, want %s", repository, got, want)
		}
	}
	if first := cfg.Registries[0]; first.CAFile != filepath.Join(dir, "ca.pem") || first.AuthorizationToken.File != filepath.Join(dir, "pull.json") {
		t.Errorf("the files are not beside the config: %+v", first)
	}
	if entry := cfg.Registries[:1].For("r.example.com/other"); entry != nil {
		t.Errorf("another path goes by %+v", entry)
	}
}

func TestAWrongEntryUnderRegistriesIsNamed(t *testing.T) {
	for entries, want := range map[string]string{
		"{insecure: true}":                                           "registries[0].host: write it like",
		"{host: 'https://r.example.com'}":                            "with no scheme",
		"{host: '*.example.com'}":                                    "registries[0].host",
		"{host: 'r.example.com/x:1'}":                                "registries[0].host",
		"{host: r.example.com}, {host: r.example.com/}":              "registries[1].host: an earlier entry has the same",
		"{host: '*', insecure: true}":                                "registries[0].insecure",
		"{host: '*', mirrors: [m.example.com]}":                      "registries[0].mirrors",
		"{host: r.example.com, mirrors: [cache]}":                    "registries[0].mirrors[0]",
		"{host: r.example.com, mirror: [m.example.com]}":             `did you mean "mirrors"?`,
		"{host: r.example.com, authorizationToken: {secretName: a}}": "registries[0].authorizationToken.secretName: needs kubernetes.enabled",
	} {
		_, err := Load(write(t, t.TempDir(), minimal+"registries: ["+entries+"]\n"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives: %v\nwant: %s", entries, err, want)
		}
	}
}
