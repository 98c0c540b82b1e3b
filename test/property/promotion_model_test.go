package property

// This file is the model's part for the derived catalog, and for `serveImages`.

// promotion is the config beyond the source's own.
type promotion struct {
	// blocked is the bundle that a rule keeps out of the derived catalog.
	blocked item
	// imagesOf is the catalog that has `serveImages`, if one does.
	imagesOf string
}

func (m *model) withoutBlocked(s stamps) stamps {
	return s.where(func(i item) bool { return i != m.blocked })
}

func (m *model) servedIn(catalog string) stamps {
	if catalog == "derived" {
		return m.withoutBlocked(m.served())
	}
	return m.served()
}

// nextDerived is nextCatalog for the derived catalog. A blocked bundle needs no other reason to go, and leaves even a package that is kept.
// A whole package's release is guarded as one thing, unless all of it is blocked.
func (m *model) nextDerived(held output, allowed bool, refused string) (_ output, told bool) {
	wanted := held.stamps
	if m.singleBundles || len(held.of(m.blocked.repository)) == 1 {
		wanted = m.withoutBlocked(wanted)
	}
	next, told := m.nextFBC(held, wanted, m.servedIn("derived"), allowed, refused)
	next.stamps = m.withoutBlocked(next.stamps)
	return next, told
}

// standsIn reports whether an item is all that the block leaves of its package, and is older than the blocked bundle that an output has.
func (m *model) standsIn(held output, given stamps, i item) bool {
	isCut := held.has(m.blocked) && m.served().has(m.blocked) && !given.has(m.blocked)
	return isCut && i.repository == m.blocked.repository && i.version < m.blocked.version && len(given.of(i.repository)) == 1
}

// pushBundles gives an image to each bundle that the registry takes. One that had its image keeps it while the registry refuses.
func (m *model) pushBundles(refused string) {
	before := m.imaged
	m.imaged = m.servedIn(m.imagesOf).where(func(i item) bool {
		return m.imagesOf != "" && (i.repository != refused || (m.imagedFor == m.imagesOf && before[i] == m.stored[i]))
	})
	m.imagedFor = m.imagesOf
}

// byImage returns the bundles of a catalog for which OLM is sent to a published image. A derived catalog has its source's.
func (m *model) byImage(catalog string) stamps {
	return m.servedIn(catalog).where(func(i item) bool {
		return m.imaged[i] == m.stored[i] && m.imagedFor == m.imagesOf && (m.imagesOf == catalog || m.imagesOf == "ops")
	})
}
