package property

import "maps"

// This file is the model's part for `verify`. A store keeps what it knows of each image's signatures,
// and of what it has stored, it serves only what those show to be signed by a trusted key.

// keySet has a bit for each key.
type keySet uint8

const (
	oldKey keySet = 1 << iota
	newKey
)

// proof is what a store knows of the signatures of the image that something came in.
type proof struct {
	image   string
	signers keySet
	// fetchedFor has the keys that were trusted when the registry was last asked.
	fetchedFor keySet
}

// signedContent is some content with its proof.
type signedContent struct {
	stamps
	proof
}

// signatureMemory is the part of memory that is about signatures.
type signatureMemory struct {
	// proofs has one for each stored item.
	proofs map[item]proof
	// awaiting has the image that a tag holds, if that is good but for its signatures.
	awaiting map[item]signedContent
	// lastIndex is the last index image that was read.
	lastIndex signedContent
}

func newSignatureMemory() signatureMemory {
	return signatureMemory{proofs: map[item]proof{}, awaiting: map[item]signedContent{}}
}

func (m *model) admits(p proof) bool { return m.trusted == 0 || p.signers&m.trusted != 0 }

func (m *model) isVerified(i item) bool { return m.stored.has(i) && m.admits(m.proofs[i]) }

func (m *model) isWithheld(i item) bool { return m.stored.has(i) && m.selects(i) && !m.isVerified(i) }

// inDoubt reports whether an item is withheld, and the registry may hold a signature that the store has not asked for.
func (m *model) inDoubt(i item) bool { return m.isWithheld(i) && m.proofs[i].fetchedFor != m.trusted }

func (m *model) isDistrusted(i item) bool { return m.isWithheld(i) && !m.inDoubt(i) }

// distrustedIn returns what an output holds that is withheld for certain, or that the source still has just so, signed only by others.
func (m *model) distrustedIn(held stamps) stamps {
	return held.where(func(i item) bool {
		offered := m.awaiting[i]
		isUntrusted := offered.stamps[i] == held[i] && offered.signers != 0 && offered.fetchedFor == m.trusted
		return m.isDistrusted(i) || (isUntrusted && m.selects(i) && !m.isWithheld(i))
	})
}

// lostToAWrongKey returns what an output holds of a source whose keys admit nothing that is stored.
func (m *model) lostToAWrongKey(held stamps) stamps {
	distrusted := m.stored.where(m.isDistrusted)
	maps.Copy(distrusted, m.distrustedIn(held))
	return held.where(func(i item) bool {
		return len(m.originals()) == 0 && m.selects(i) && (m.wholePackages && len(distrusted.of(i.repository)) > 0 || distrusted.has(i) && !m.pastPin(i))
	})
}

// fetch returns what is known of an image after a re-check, which asks again unless every trusted key is known to have signed.
func (m *model) fetch(image string, known ...proof) proof {
	for _, p := range known {
		if p.image == image && (m.trusted == 0 || (p.signers&m.trusted == m.trusted && p.fetchedFor == m.trusted)) {
			return p
		}
	}
	if m.trusted == 0 {
		return proof{image: image}
	}
	return proof{image, m.signedBy[image], m.trusted}
}

// takeIfSigned stores the good image that a tag holds, or else leaves the tag its last good content.
func (m *model) takeIfSigned(i item, stamp int) (taken bool) {
	offered := m.fetch(m.imageOf[i], m.proofs[i], m.awaiting[i].proof)
	if delete(m.awaiting, i); stamp != 0 && m.admits(offered) {
		m.stored[i], m.proofs[i] = stamp, offered
		return true
	}
	if stamp != 0 {
		m.awaiting[i] = signedContent{stamps{i: stamp}, offered}
	}
	if m.stored.has(i) {
		m.proofs[i] = m.fetch(m.proofs[i].image, m.proofs[i])
	}
	return false
}

// applyKeys is what a change of config does before any poll.
func (m *model) applyKeys() {
	defer m.noteWhatWent()
	for i, image := range m.awaiting {
		if m.selects(i) && m.admits(image.proof) {
			m.stored[i], m.proofs[i] = image.stamps[i], image.proof
			delete(m.awaiting, i)
		}
	}
}

// readIndex reports whether the index image is signed, and so is read. If not, only the signatures of what is stored are fetched.
func (m *model) readIndex() bool {
	if offered := m.fetch(m.index, m.lastIndex.proof); m.admits(offered) {
		m.lastIndex = signedContent{m.pushed.where(func(i item) bool { return i.repository != m.outage.repository }), offered}
		return true
	}
	for name := range m.stored.where(func(i item) bool {
		return m.selects(i) && (!m.isVerified(i) || m.proofs[i].fetchedFor != m.trusted)
	}).repositories() {
		m.provePackage(name)
	}
	return false
}

// provePackage takes a stored package's proof from the last index if that has the package and is signed, and else from the index that it came in.
func (m *model) provePackage(name string) {
	if m.trusted == 0 {
		return
	}
	stored, latest := m.stored.of(name), m.fetch(m.lastIndex.image, m.lastIndex.proof)
	for i := range stored {
		if maps.Equal(stored, m.lastIndex.of(name)) && (m.admits(latest) || m.proofs[i].image == "") {
			m.proofs[i] = latest
		} else {
			m.proofs[i] = m.fetch(m.proofs[i].image, m.proofs[i])
		}
	}
}
