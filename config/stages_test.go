package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func loadCatalogs(t *testing.T, catalogs string) (*Config, error) {
	const sources = "sources: [{name: a, type: directory, path: a}, {name: b, type: directory, path: b}]\n"
	return Load(write(t, t.TempDir(), sources+"catalogs: ["+catalogs+"]\n"))
}

func TestACatalogMayDeriveFromACatalog(t *testing.T) {
	cfg, err := loadCatalogs(t, "{name: prod, sources: [stage, a]}, {name: stage, sources: [dev], rules: [{package: '*', minAge: 1w2d}]}, {name: dev, sources: [b, a]}")
	if err != nil {
		t.Fatal(err)
	}
	if roots := cfg.RootsOf("prod"); !slices.Equal(roots, Names{"b", "a"}) {
		t.Errorf("the roots are %v", roots)
	}
	if !cfg.HasHolds("prod") || cfg.HasHolds("dev") || cfg.Catalog("stage").Rules[0].MinAge != 9*24*time.Hour {
		t.Errorf("the catalogs are %+v", cfg.Catalogs)
	}
}

func TestACycleOfStagesIsRefused(t *testing.T) {
	for catalogs, want := range map[string]string{
		"{name: x, sources: [a, x]}": "catalogs[0].sources: catalog x names itself",
		"{name: x, sources: [y]}, {name: y, sources: [z, w]}, {name: z, sources: [x]}, {name: w, sources: [a]}": "catalog x derives from itself, through z, y;",
	} {
		if _, err := loadCatalogs(t, catalogs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives: %v\nwant: %s", catalogs, err, want)
		}
	}
}
