package served

import (
	"context"
	"errors"

	"catalogsync/internal/loop"
	"catalogsync/internal/store"
)

// Repair has what is retained checked, after a reader met catalog.ErrDamaged.
func (c *Catalogs) Repair() { loop.Wake(c.damageCheckDue) }

// dropDamaged stops retaining what cannot be read. No source can give it again, and one such bundle keeps OLM from listing its catalog.
func (c *Catalogs) dropDamaged(ctx context.Context) {
	damaged, checked := map[string]bool{}, map[string]bool{}
	for _, each := range c.Current().Catalogs {
		for _, item := range each.Curation.Retained {
			member, _ := each.Curation.Snapshot.Package(item.Package)
			bundle := member.Bundle(item.Bundle)
			if bundle == nil || checked[bundle.StoredIn()] {
				continue
			}
			checked[bundle.StoredIn()] = true
			if errors.Is(c.options.CheckArtifact(bundle.StoredIn()), store.ErrDamaged) {
				c.options.Log.Error("a retained bundle is damaged, and is no longer served", "catalog", each.Name, "bundle", bundle.Name)
				damaged[bundle.StoredIn()] = true
			}
		}
	}
	if len(damaged) > 0 {
		c.rebuild(ctx, change{damaged: damaged})
	}
}
