package signature_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"catalogsync/internal/signature"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
	"catalogsync/test/sigstoretest"
)

const (
	digest   = "sha256:aa"
	image    = "registry.example.com/team/op@" + digest
	workflow = "https://git.example.com/team/op/release.yml@refs/tags/"
)

var release = sigstoretest.Signer{Subject: workflow + "v1.0.0"}

func policyOf(t *testing.T, root string, subjects ...string) *signature.Policy {
	policy := &signature.Policy{TrustedRoot: h.WriteFile(t, filepath.Join(t.TempDir(), "trusted_root.json"), root)}
	for _, subject := range subjects {
		policy.Identities = append(policy.Identities, signature.Signer{Issuer: sigstoretest.Issuer, Subject: subject})
	}
	return policy
}

func read(t *testing.T, policy *signature.Policy) *signature.Keys {
	t.Helper()
	keys, err := signature.ReadKeys(policy)
	h.Check(t, err)
	return keys
}

func parse(s ocitest.Signature) signature.Signature {
	if s.Form == ocitest.SigTag {
		return signature.FromLayer(s.Data, s.Annotations)[0]
	}
	return signature.FromBundle(s.Data)[0]
}

// stored returns the evidence as a store gives it back.
func stored(t *testing.T, keys *signature.Keys, found ...signature.Signature) (evidence signature.Evidence) {
	data, err := json.Marshal(keys.Collect(digest, signature.Found{Signatures: found}, signature.Evidence{}))
	h.Check(t, err)
	h.Check(t, json.Unmarshal(data, &evidence))
	return evidence.Interned()
}

// edited returns a trusted root with other values for some of its fields.
func edited(t *testing.T, root, with string) string {
	var fields map[string]json.RawMessage
	h.Check(t, json.Unmarshal([]byte(root), &fields))
	h.Check(t, json.Unmarshal([]byte(with), &fields))
	data, err := json.MarshalIndent(fields, "", "\t")
	h.Check(t, err)
	return string(data)
}

func TestWhichKeylessSignaturesCount(t *testing.T) {
	ours, theirs := sigstoretest.New(t), sigstoretest.New(t)
	root := sigstoretest.Root(ours)
	for _, form := range ocitest.Forms {
		with := func(flaw sigstoretest.Flaw, stamped bool) signature.Signature {
			return parse(ours.Sign(sigstoretest.Signer{Subject: release.Subject, Flaw: flaw, Stamped: stamped}, form, image))
		}
		good, other := with(0, false), parse(ours.Sign(release, form, image+"bb"))
		otherPayload, borrowedProofs, garbled := other, parse(theirs.Sign(release, form, image)), good
		otherPayload.Payload, borrowedProofs.Material, garbled.Material = good.Payload, good.Material, good.Material[:200]
		stranger := parse(ours.Sign(sigstoretest.Signer{Subject: "eve@example.com"}, form, image))
		const refused = "trustedRoot does not vouch"
		for name, c := range map[string]struct {
			found   signature.Signature
			root    string
			refusal string
		}{
			"a certificate that has since expired": {found: good},
			"a timestamp beside the log":           {found: with(0, true)},
			"one of two instances":                 {found: good, root: sigstoretest.Root(theirs, ours)},
			"another subject":                      {found: stranger, refusal: "is eve@example.com"},
			"another issuer": {
				found: parse(ours.Sign(sigstoretest.Signer{Issuer: "https://other.example.com", Subject: release.Subject}, form, image)), refusal: "other.example.com",
			},
			"another instance":               {found: parse(theirs.Sign(release, form, image)), refusal: refused},
			"another image":                  {found: other, refusal: "another digest"},
			"another payload":                {found: otherPayload, refusal: refused},
			"another signature's proofs":     {found: borrowedProofs, refusal: refused},
			"garbled proofs":                 {found: garbled, refusal: refused},
			"made after the expiry":          {found: with(sigstoretest.SignedAfterExpiry, false), refusal: "outside certificate validity"},
			"a certificate in no log":        {found: with(sigstoretest.CertificateNotLogged, false), refusal: "certificate timestamp"},
			"a signature in no log":          {found: with(sigstoretest.SignatureNotLogged, true), refusal: "log entries"},
			"no log of certificates":         {found: with(sigstoretest.CertificateNotLogged, false), root: edited(t, root, `{"ctlogs": []}`)},
			"only a timestamp authority":     {found: with(sigstoretest.SignatureNotLogged, true), root: edited(t, root, `{"tlogs": []}`)},
			"no log, and no timestamp given": {found: with(sigstoretest.SignatureNotLogged, false), root: edited(t, root, `{"tlogs": []}`), refusal: refused},
		} {
			t.Run(fmt.Sprint(form, ", ", name), func(t *testing.T) {
				keys := read(t, policyOf(t, cmp.Or(c.root, root), workflow+"v*"))
				evidence := stored(t, keys, c.found)
				if c.refusal == "" {
					h.Equal(t, "the refusal", keys.Refusal(evidence), nil)
					h.Equal(t, "the signers", keys.SignersOf(evidence), []signature.Signer{{Issuer: sigstoretest.Issuer, Subject: release.Subject}})
					return
				}
				h.Equal(t, "the signers", keys.SignersOf(evidence), nil)
				h.Contains(t, fmt.Sprint(keys.Refusal(evidence)), c.refusal)
			})
		}
	}
}

func TestAPatternCoversTheWholeSubjectAndStopsAtASlash(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		want             bool
	}{
		{workflow + "v1", workflow + "v1", true},
		{workflow + "v1", workflow + "v1.1", false},
		{workflow + "v*", workflow + "v1.1", true},
		{workflow + "v*", workflow + "v1/evil", false},
		{workflow + "v*", "https://evil.example.com/" + workflow + "v1", false},
		{"https://git.example.com/team/*/release.yml@main", "https://git.example.com/team/op/evil.yml@x/release.yml@main", false},
		{"*@example.com", "ann@example.com", true},
		{"*@example.com", "ann@example.com.evil.org", false},
		{"*@example.com", "ann@exampleXcom", false},
		{"release[bot]@example.com", "release[bot]@example.com", true},
		{"release[bot]@example.com", "releaseb@example.com", false},
		{"an?@example.com", "ann@example.com", false},
		{"*", "", false},
	} {
		h.Equal(t, c.pattern+" covers "+c.subject, signature.Signer{Subject: c.pattern}.Covers(signature.Signer{Subject: c.subject}), c.want)
	}
}

func TestSignedAsHoldsForIdentities(t *testing.T) {
	instance := sigstoretest.New(t)
	under := func(name string, form ocitest.Form) string {
		policy := policyOf(t, sigstoretest.Root(instance), release.Subject)
		policy.SignedAs = []string{name}
		keys := read(t, policy)
		return fmt.Sprint(keys.Refusal(stored(t, keys, parse(instance.Sign(release, form, image)))))
	}
	h.Equal(t, "the refusal under a listed name", under("registry.example.com/team", ocitest.SigTag), "<nil>")
	h.Contains(t, under("registry.example.com/other", ocitest.SigTag), "signedAs does not list")
	h.Contains(t, under("registry.example.com/team", ocitest.SigstoreBundle), "bundle form")
}

func TestOnlyAChangeThatCanRefuseMoreLosesAFingerprint(t *testing.T) {
	ours, theirs := sigstoretest.New(t), sigstoretest.New(t)
	root := sigstoretest.Root(ours)
	ended := strings.Replace(root, `"start"`, `"end": "2020-01-01T00:00:00Z", "start"`, 1)
	plain, withKey, named := policyOf(t, root, "a", "b"), policyOf(t, root, "a", "b"), policyOf(t, root, "a", "b")
	withKey.KeyFiles, named.SignedAs = []string{ocitest.NewKey(t).File}, []string{"registry.example.com/team"}
	for name, c := range map[string]struct {
		before, after   *signature.Policy
		withdraws, same bool
	}{
		"another order and layout": {before: plain, after: policyOf(t, edited(t, root, "{}"), "b", "a", "b"), same: true},
		"one more identity":        {before: plain, after: policyOf(t, root, "a", "b", "c")},
		"one more authority":       {before: plain, after: policyOf(t, sigstoretest.Root(theirs, ours), "a", "b")},
		"identities beside a key":  {before: &signature.Policy{KeyFiles: withKey.KeyFiles}, after: withKey},
		"an identity less":         {before: plain, after: policyOf(t, root, "a"), withdraws: true},
		"no identity":              {before: plain, after: policyOf(t, root), withdraws: true},
		"another root":             {before: plain, after: policyOf(t, sigstoretest.Root(theirs), "a", "b"), withdraws: true},
		"an end to an authority":   {before: plain, after: policyOf(t, ended, "a", "b"), withdraws: true},
		"a first log":              {before: policyOf(t, edited(t, root, `{"ctlogs": []}`), "a", "b"), after: plain, withdraws: true},
		"signedAs":                 {before: plain, after: named, withdraws: true},
	} {
		before, after := read(t, c.before), read(t, c.after)
		isLost := func(fingerprint string) bool { return !slices.Contains(after.Fingerprints(), fingerprint) }
		h.Equal(t, name+" withdraws trust", slices.ContainsFunc(before.Fingerprints(), isLost), c.withdraws)
		h.Equal(t, name+" keeps the ID", before.ID() == after.ID(), c.same)
	}
}

func TestEvidenceWithoutItsCertificateIsFetchedAgain(t *testing.T) {
	instance, key := sigstoretest.New(t), ocitest.NewKey(t)
	keyless := parse(instance.Sign(release, ocitest.SigTag, image))
	bare := signature.Signature{Payload: keyless.Payload, Value: keyless.Value}
	old := stored(t, read(t, &signature.Policy{KeyFiles: []string{key.File}}), parse(key.Sign(ocitest.SigTag, image)), bare)

	policy := policyOf(t, sigstoretest.Root(instance), release.Subject)
	policy.KeyFiles = []string{key.File}
	keys := read(t, policy)
	h.Equal(t, "it is admitted, and asked for again", []bool{keys.Admit(old), keys.NeedFetch(old, false)}, []bool{true, true})
	fetched := keys.Collect(digest, signature.Found{Signatures: []signature.Signature{keyless}}, old)
	h.Equal(t, "both have signed", keys.AllSigned(fetched), true)
}

func TestARootThatBreaksKeepsItsAuthorities(t *testing.T) {
	ours, next := sigstoretest.Root(sigstoretest.New(t)), sigstoretest.Root(sigstoretest.New(t))
	policy := policyOf(t, ours, "a")
	keys := read(t, policy)
	h.Check(t, os.Remove(policy.TrustedRoot))
	h.Equal(t, "the ID with no file", keys.Reread().ID(), keys.ID())
	h.WriteFile(t, policy.TrustedRoot, next)
	h.Equal(t, "the ID with a new root", keys.Reread().ID(), read(t, policyOf(t, next, "a")).ID())
}

func TestTrustedRoots(t *testing.T) {
	root := edited(t, sigstoretest.Root(sigstoretest.New(t)), "{}")
	fromAnEditor := "\uFEFF" + strings.ReplaceAll(root, "\n", "\r\n")
	h.Equal(t, "the ID of a file from an editor", read(t, policyOf(t, fromAnEditor, "a")).ID(), read(t, policyOf(t, root, "a")).ID())
	for text, problem := range map[string]string{
		"":                      "not one whole trusted root",
		root[:len(root)/2]:      "not one whole trusted root",
		root + root:             "not one whole trusted root",
		`{"hunter2": "secret"}`: "not one whole trusted root",
		strings.Replace(root, `"ctlogs"`, `"ctlog"`, 1):              `unknown field "ctlog"`,
		edited(t, root, `{"certificateAuthorities": []}`):            "no certificate authority",
		edited(t, root, `{"tlogs": [], "timestampAuthorities": []}`): "when a signature was made",
	} {
		_, err := signature.ReadKeys(policyOf(t, text, "a"))
		h.Contains(t, fmt.Sprint(err), problem)
	}
}

func TestWhatARootHasCertifiedIsStoredAndStillJudged(t *testing.T) {
	instance := sigstoretest.New(t)
	root := sigstoretest.Root(instance)
	evidence := stored(t, read(t, policyOf(t, root, release.Subject)), parse(instance.Sign(release, ocitest.SigTag, image)))
	if certified := evidence.Signatures[0].Certified; certified == nil || certified.Subject != release.Subject {
		t.Fatalf("it stores %v", certified)
	}
	h.Equal(t, "the same policy admits it", read(t, policyOf(t, root, release.Subject)).Admit(evidence), true)
	h.Equal(t, "another identity admits it", read(t, policyOf(t, root, "other")).Admit(evidence), false)
	h.Equal(t, "another root admits it", read(t, policyOf(t, sigstoretest.Root(sigstoretest.New(t)), release.Subject)).Admit(evidence), false)
}
