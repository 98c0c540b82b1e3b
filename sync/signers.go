package sync

import (
	"slices"

	"github.com/maruel/natural"

	"catalogsync/catalog"
	"catalogsync/config"
	"catalogsync/internal/signature"
	"catalogsync/internal/status"
)

// signing says who signed what a source serves. It is worked out when it is first asked for.
type signing struct {
	byBundle map[signedBundle][]signature.Signer
	tallies  []status.Signer
}

// signedBundle names a bundle in a way that holds in derived catalogs too, wherever those send OLM for it.
type signedBundle struct{ pkg, name, contentID string }

// SignersOf returns who signed the image that a bundle was read from, which for an index's bundle is the index. The caller must not change it.
// The bundle may be that of a derived catalog. There are no signers if the source checks no signature, or does not hold that content now.
func (s *State) SignersOf(pkg string, bundle *catalog.Bundle) []signature.Signer {
	if s.Keys == nil {
		return nil
	}
	return s.signing().byBundle[signedBundle{pkg, bundle.Name, bundle.ContentID()}]
}

func signingOf(c *Content, cfg config.Source, keys *signature.Keys) signing {
	if keys == nil {
		return signing{}
	}
	byBundle := map[signedBundle][]signature.Signer{}
	for _, record := range selected(cfg, c.Records) {
		artifact := c.ArtifactOf(record)
		if artifact == nil {
			continue
		}
		signers := keys.SignersOf(record.Served.Evidence)
		for _, part := range artifact.Parts() {
			for _, bundle := range part.Bundles {
				// Several images may hold one bundle.
				id := signedBundle{part.Package, bundle.Name, bundle.ContentID()}
				byBundle[id] = union(byBundle[id], signers)
			}
		}
	}
	all := signing{byBundle: byBundle}
	for _, trusted := range keys.Trusted() {
		all.tallies = append(all.tallies, all.tally(trusted, c.Snapshot))
	}
	return all
}

func union(known, more []signature.Signer) []signature.Signer {
	if known == nil {
		return more
	}
	for _, signer := range more {
		if !slices.Contains(known, signer) {
			known = append(slices.Clip(known), signer)
		}
	}
	return known
}

// tally counts the served bundles that one of the config's signers has signed.
func (s signing) tally(trusted signature.Signer, served *catalog.Snapshot) status.Signer {
	const subjectsShown = 3
	tally := status.Signer{Signer: trusted}
	var subjects []string
	for _, member := range served.Packages() {
		for _, bundle := range member.Bundles {
			signers := s.byBundle[signedBundle{member.Name, bundle.Name, bundle.ContentID()}]
			if i := slices.IndexFunc(signers, trusted.Covers); i >= 0 {
				tally.Bundles++
				if signers[i].Subject != trusted.Subject {
					subjects = append(subjects, signers[i].Subject)
				}
			}
		}
	}
	slices.SortFunc(subjects, func(a, b string) int { return natural.Compare(b, a) })
	subjects = slices.Compact(subjects)
	tally.Subjects = slices.Clone(subjects[:min(len(subjects), subjectsShown)])
	return tally
}
