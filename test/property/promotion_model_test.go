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

// nextDerived is nextCatalog for the derived catalog. A blocked single bundle needs no other reason to go, but stays while its package does.
// A whole package's release is guarded as one thing, whatever is blocked in it.
func (m *model) nextDerived(held output, allowed bool, refused string) (_ output, told bool) {
	wanted := held.stamps
	if m.singleBundles {
		wanted = m.withoutBlocked(wanted)
	}
	return m.nextFBC(held, wanted, m.servedIn("derived"), allowed, refused)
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
