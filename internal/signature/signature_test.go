package signature

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"catalogsync/internal/finding"
)

const (
	image      = "sha256:aa"
	otherImage = "sha256:bb"
	repository = "registry.example.com/team/op"
)

type signer struct {
	private   *ecdsa.PrivateKey
	pem, file string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, file, text string) string {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func newSigner(t *testing.T) signer {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	text := string(must(cryptoutils.MarshalPublicKeyToPEM(private.Public())))
	return signer{private, text, write(t, filepath.Join(t.TempDir(), "cosign.pub"), text)}
}

func (s signer) sign(message string) []byte {
	sum := sha256.Sum256([]byte(message))
	return must(ecdsa.SignASN1(rand.Reader, s.private, sum[:]))
}

// claim signs in the form of a .sig tag.
func (s signer) claim(name, digest string) Signature {
	const format = `{"critical":{"identity":{"docker-reference":%q},"image":{"docker-manifest-digest":%q},"type":"cosign container image signature"}}`
	text := fmt.Sprintf(format, name, digest)
	return Signature{Payload: []byte(text), Value: s.sign(text)}
}

// statement signs in the form of a bundle.
func (s signer) statement(predicateType, digest string) Signature {
	const format = `{"_type":"https://in-toto.io/Statement/v1","subject":[{"digest":{"sha256":%q}}],"predicateType":%q}`
	text := fmt.Sprintf(format, strings.TrimPrefix(digest, "sha256:"), predicateType)
	return Signature{InBundle: true, Payload: []byte(text), Value: s.sign(fmt.Sprintf("DSSEv1 28 application/vnd.in-toto+json %d %s", len(text), text))}
}

func keysOf(signers ...signer) *Keys {
	var policy Policy
	for _, s := range signers {
		policy.KeyFiles = append(policy.KeyFiles, s.file)
	}
	return must(ReadKeys(&policy))
}

func signedAs(keys *Keys, names ...string) *Keys {
	policy := keys.policy
	policy.SignedAs = names
	return must(ReadKeys(&policy))
}

func fetched(keys *Keys, digest string, signatures ...Signature) Evidence {
	return keys.Collect(digest, Found{Signatures: signatures}, Evidence{})
}

// expectVerdict takes no code for an image that is to be admitted.
func expectVerdict(t *testing.T, keys *Keys, evidence Evidence, code finding.Code, words string) {
	t.Helper()
	var got finding.Note
	if refusal := keys.Refusal(evidence); refusal != nil {
		got = *refusal
	}
	if got.Code != code || !strings.Contains(got.Message, words) || keys.Admit(evidence) != (code == "") {
		t.Errorf("got %q: %q, and want %q with %q", got.Code, got.Message, code, words)
	}
}

func TestWhichSignaturesCount(t *testing.T) {
	ours, theirs := newSigner(t), newSigner(t)
	keys, good := keysOf(ours), ours.claim(repository, image)
	moved := ours.claim(repository, otherImage)
	moved.Payload = good.Payload
	for name, c := range map[string]struct {
		keys  *Keys
		found []Signature
		code  finding.Code
		words string
	}{
		"a claim":                    {keys, []Signature{good}, "", ""},
		"a bundle":                   {keys, []Signature{ours.statement(PredicateType, image)}, "", ""},
		"one good among others":      {keys, []Signature{theirs.claim(repository, image), good}, "", ""},
		"any one of the keys":        {keysOf(theirs, ours), []Signature{good}, "", ""},
		"none":                       {keys, nil, finding.UnsignedImage, "is not signed;"},
		"another key":                {keys, []Signature{theirs.claim(repository, image)}, finding.UntrustedSignature, "by no key"},
		"another payload":            {keys, []Signature{moved}, finding.UntrustedSignature, "by no key"},
		"another image":              {keys, []Signature{ours.claim(repository, otherImage)}, finding.UnsignedImage, "another digest"},
		"an attestation":             {keys, []Signature{ours.statement("https://spdx.dev/Document", image)}, finding.UnsignedImage, "is not signed;"},
		"every key withdrawn":        {keysOf(), []Signature{good}, finding.UntrustedSignature, "lists no key"},
		"under a listed prefix":      {signedAs(keys, "registry.example.com/team"), []Signature{good}, "", ""},
		"under part of a segment":    {signedAs(keys, "registry.example.com/te"), []Signature{good}, finding.UntrustedSignature, repository},
		"with the listed tag":        {signedAs(keys, repository+":v1"), []Signature{ours.claim(repository+":v1", image)}, "", ""},
		"with another tag":           {signedAs(keys, repository+":v1"), []Signature{ours.claim(repository+":v2", image)}, finding.UntrustedSignature, ":v2"},
		"a bundle, which is unnamed": {signedAs(keys, repository), []Signature{ours.statement(PredicateType, image)}, finding.UntrustedSignature, "bundle form"},
	} {
		t.Run(name, func(t *testing.T) { expectVerdict(t, c.keys, fetched(c.keys, image, c.found...), c.code, c.words) })
	}
	expectVerdict(t, nil, Evidence{}, "", "")
	expectVerdict(t, keys, Evidence{}, finding.SignatureUnchecked, "without its signatures")
	expectVerdict(t, keys, keys.Collect(image, Found{PastLimits: true}, Evidence{}), finding.LimitExceeded, "more than 100")
}

func TestAnIndexNeedsItsOwnSignatureOrOneForEachPlatform(t *testing.T) {
	ours := newSigner(t)
	keys := keysOf(ours)
	index := fetched(keys, "sha256:cc")
	index.Platforms = []Evidence{fetched(keys, image, ours.claim(repository, image)), fetched(keys, otherImage)}
	expectVerdict(t, keys, index, finding.UnsignedImage, "each of its platforms needs one: image "+otherImage)
	index.Platforms[1] = fetched(keys, otherImage, ours.claim(repository, otherImage))
	expectVerdict(t, keys, index, "", "")
}

func TestStoredSignaturesAreJudgedByTodaysKeys(t *testing.T) {
	first, second, third := newSigner(t), newSigner(t), newSigner(t)
	stored := fetched(keysOf(first), image, first.claim(repository, image), second.claim(repository, image))
	expectVerdict(t, keysOf(second), stored, "", "")
	expectVerdict(t, keysOf(third), stored, finding.SignatureUnchecked, "unless a poll finds another")
	// A registry that loses a signature does not withdraw trust.
	expectVerdict(t, keysOf(first), keysOf(first).Collect(image, Found{}, stored), "", "")
}

func TestOthersSignaturesTakeLittleRoom(t *testing.T) {
	ours, theirs := newSigner(t), newSigner(t)
	var found []Signature
	for i := range 40 {
		found = append(found, theirs.claim(fmt.Sprint(repository, strings.Repeat("x", 1000), i), image))
	}
	evidence := fetched(keysOf(ours), image, append(found, ours.claim(repository, image))...)
	expectVerdict(t, keysOf(ours), evidence, "", "")
	if count := len(evidence.Signatures); count < 2 || count > 9 {
		t.Errorf("%d signatures are stored", count)
	}
}

func TestWhenTheRegistryIsAskedAgain(t *testing.T) {
	first, second := newSigner(t), newSigner(t)
	one, both, signed := keysOf(first), keysOf(first, second), first.claim(repository, image)
	for name, c := range map[string]struct {
		keys            *Keys
		evidence        Evidence
		poll, atRecheck bool
	}{
		"signed":                 {one, fetched(one, image, signed), false, false},
		"unsigned":               {one, fetched(one, image), true, true},
		"signed by one of two":   {both, fetched(both, image, signed), false, true},
		"a key was added":        {both, fetched(one, image, signed), true, true},
		"the keys are reordered": {keysOf(second, first, second), fetched(both, image, signed), false, true},
		"no key is left":         {keysOf(), fetched(one, image), false, false},
	} {
		if poll, recheck := c.keys.NeedFetch(c.evidence, false), c.keys.NeedFetch(c.evidence, true); poll != c.poll || recheck != c.atRecheck {
			t.Errorf("%s: asked at a poll: %t, and at a re-check: %t", name, poll, recheck)
		}
	}
}

func TestKeyFiles(t *testing.T) {
	first, second := newSigner(t), newSigner(t)
	block := func(kind string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte("secret")}))
	}
	for name, c := range map[string]struct {
		text    string
		want    *Keys
		problem string
	}{
		"two keys":       {text: first.pem + "a comment\n" + second.pem, want: keysOf(first, second)},
		"from an editor": {text: "\uFEFF" + strings.ReplaceAll(first.pem, "\n", "\r\n  "), want: keysOf(first)},
		"empty":          {problem: "no public key"},
		"cut off":        {text: first.pem + second.pem[:60], problem: "cut off"},
		"a private key":  {text: first.pem + block("ENCRYPTED SIGSTORE PRIVATE KEY"), problem: "private key"},
		"a certificate":  {text: block("CERTIFICATE"), problem: "certificate"},
		"no key":         {text: block("PUBLIC KEY"), problem: "not a public key"},
		"too large":      {text: first.pem + strings.Repeat("\n", 256<<10), problem: "larger than"},
	} {
		got, err := ReadKeys(&Policy{KeyFiles: []string{write(t, filepath.Join(t.TempDir(), "key"), c.text)}})
		if got.ID() != c.want.ID() || (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%s: got the keys %q and the error %v", name, got.ID(), err)
		}
	}
}

func TestAKeyFileThatBreaksKeepsItsKeys(t *testing.T) {
	broken, replaced, next := newSigner(t), newSigner(t), newSigner(t)
	keys, want := signedAs(keysOf(broken, replaced), repository), signedAs(keysOf(broken, next), repository)
	write(t, broken.file, "half written")
	write(t, replaced.file, next.pem)
	if keys.Reread().ID() != want.ID() {
		t.Error("the keys are not the broken file's old one and the other file's new one")
	}
}

func TestTheIDOfKeysIsTheOneThatStoresHold(t *testing.T) {
	ours := newSigner(t)
	fingerprint := sha256.Sum256(must(cryptoutils.MarshalPublicKeyToDER(ours.private.Public())))
	want := fmt.Sprintf("%.16x", sha256.Sum256(append(fingerprint[:], "a.example.com/x b.example.com/y"...)))
	keys := signedAs(keysOf(ours), "b.example.com/y", "a.example.com/x")
	if string(keys.ID()) != want || strings.Join(keys.Fingerprints(), " ") != want {
		t.Errorf("got the ID %s and the fingerprints %s, and want %s", keys.ID(), keys.Fingerprints(), want)
	}
}

func TestACertificateIsNotCheckedAgainWhileNothingHasChanged(t *testing.T) {
	// No check could pass this material, so only the note can.
	root, maker := &trustedRoot{parts: []fingerprint{fingerprintOf("a")}}, Signer{Issuer: "i", Subject: "s"}
	noted := Signature{Payload: []byte("p"), Material: []byte("garbled")}
	noted.Certified = root.note(noted, maker)
	if certified, err := root.certify(noted); err != nil || certified != maker {
		t.Fatalf("it gives %v and %v", certified, err)
	}
	otherPayload, otherMaker := noted, noted
	otherPayload.Payload = []byte("q")
	otherMaker.Certified = &Certified{Signer{Issuer: "i", Subject: "t"}, noted.Certified.Under}
	for name, c := range map[string]struct {
		root *trustedRoot
		Signature
	}{
		"root":    {&trustedRoot{parts: []fingerprint{fingerprintOf("b")}}, noted},
		"payload": {root, otherPayload},
		"maker":   {root, otherMaker},
	} {
		if _, err := c.root.certify(c.Signature); err == nil {
			t.Errorf("the note holds for another %s", name)
		}
	}
}
