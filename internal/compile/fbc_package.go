package compile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"catalogsync/internal/archive"
	"catalogsync/internal/artifact"
	"catalogsync/internal/fbc"
	"catalogsync/internal/finding"
	"catalogsync/internal/limit"
	"catalogsync/internal/manifest"
)

// fbcBlob is one blob of a file-based catalog.
type fbcBlob struct {
	fbc.Head
	file string
	// read returns its JSON, which is not kept, since a package may have a hundred megabytes of bundles.
	read func() []byte
}

func (b fbcBlob) String() string { return fmt.Sprintf("%s: %s", b.file, b.Head) }

func (b fbcBlob) subject() finding.Subject {
	if b.Schema == fbc.SchemaBundle {
		return finding.Subject{Package: b.Package, Bundle: b.Name, File: b.file}
	}
	return finding.Subject{Package: b.Package, File: b.file}
}

// IsFBC reports whether files of these names are the stored form of a package from a file-based catalog.
func IsFBC(names []string) bool {
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool {
		_, _, isBlob := fbc.ParseStoredName(name)
		return !isBlob
	})
}

// FBC is Compile for such files, in little memory. It reads each by its position when it needs it, and offers each piece to sink, which may be nil.
func FBC(names []string, read func(position int) []byte, sink artifact.Sink, options Options) (*artifact.Draft, []finding.Note) {
	c := &compiler{options: options, fbcObjects: map[[sha256.Size]byte]object{}, validImages: map[string]bool{}}
	c.fbcParser.Limits = options.Limits
	c.draft.Sink = sink
	c.compileFBC(names, read)
	return c.result()
}

// Published compiles the files that an output's FBC of one package was split into. It holds them to all that it asks of a source.
func Published(pkg string, files []archive.File, limits limit.Set) (*artifact.Draft, error) {
	draft, notes := Compile(files, Options{Limits: limits})
	if i := slices.IndexFunc(notes, func(note finding.Note) bool { return note.Code.IsError() }); i >= 0 {
		return nil, errors.New(notes[i].Message)
	}
	if len(draft.Packages) != 1 || draft.Packages[0].Name != pkg {
		return nil, errors.New("its file does not hold that package")
	}
	return draft, nil
}

// compileFBC refuses a package for what no opm would serve, and otherwise leaves it as it was written.
func (c *compiler) compileFBC(names []string, read func(position int) []byte) {
	bySchema := map[string][]fbcBlob{}
	var known []fbcBlob
	var others []json.RawMessage
	for i, name := range names {
		blob, data := fbcBlob{read: func() []byte { return read(i) }}, read(i)
		blob.file, _, _ = fbc.ParseStoredName(name)
		var err error
		if blob.Head, err = fbc.ReadHead(data); err != nil {
			c.AddAt(blob.file, finding.InvalidFBC, "%v", err)
		} else if blob.Known() {
			known = append(known, blob)
			bySchema[blob.Schema] = append(bySchema[blob.Schema], blob)
		} else {
			others = append(others, data)
		}
		if blob.Schema == fbc.SchemaBundle {
			continue
		}
		if err := c.spend(len(data)); err != nil {
			c.AddAbout(blob.subject(), finding.LimitExceeded, "%s: %v", blob, err)
			return
		}
	}
	if len(known) == 0 {
		c.draft.Extras = c.addBlobs(others)
		return
	}
	c.checkBlobs(known, bySchema)
	if c.Failed() {
		return
	}
	defer c.Enter(finding.Subject{Package: known[0].Package})()
	top, authored := bySchema[fbc.SchemaPackage][0], fbc.Authored{Others: others}
	var withOrigins struct {
		fbc.Package
		Origins json.RawMessage `json:"catalogsyncOrigins"`
	}
	if !c.decodeBlob(top, &withOrigins) {
		return
	}
	authored.Package = withOrigins.Package
	pkg := artifact.Package{Name: top.Name, DefaultChannel: authored.Package.DefaultChannel}
	c.addFBCBundles(&pkg, authored.Package, bySchema[fbc.SchemaBundle])
	if c.Failed() {
		return
	}
	authored.Channels = c.addFBCChannels(&pkg, bySchema[fbc.SchemaChannel], bySchema[fbc.SchemaBundle])
	if !c.Failed() && !slices.ContainsFunc(pkg.Channels, func(channel artifact.Channel) bool { return channel.Name == pkg.DefaultChannel }) {
		c.AddAbout(top.subject(), finding.InvalidFBC, "%s: `defaultChannel` is %q, and the package has no such channel", top, pkg.DefaultChannel)
	}
	c.addDeprecations(&pkg, bySchema[fbc.SchemaDeprecations])
	c.checkFBCMessages(pkg, top)
	pkg.Authored = c.addBlobs(authored)
	pkg.Authored.Digest = c.digestBesideGraph(authored)
	if !c.Failed() {
		c.markIfRefusedByOpm(&pkg, authored.Channels, top)
	}
	c.draft.Packages = append(c.draft.Packages, pkg)
}

// spend counts bytes that stay in memory, or that the compiler makes beyond what it was given.
// The bundles' own blobs are neither, so only the limit on the whole catalog bounds them.
func (c *compiler) spend(size int) error {
	c.bundleBytes += limit.Bytes(max(size, 0))
	if c.bundleBytes > c.options.Limits.UnpackedSize {
		return fmt.Errorf("the size of the package, apart from its bundles' blobs, %w", limit.Exceeded("unpackedSize", c.options.Limits.UnpackedSize))
	}
	return nil
}

// checkBlobs checks that the blobs make up one package, and that none is there twice.
func (c *compiler) checkBlobs(known []fbcBlob, bySchema map[string][]fbcBlob) {
	name, seen := known[0].Package, map[fbc.Head]fbcBlob{}
	c.checkName(known[0].file, "the package's name", name)
	if len(bySchema[fbc.SchemaPackage]) == 0 {
		c.AddAbout(known[0].subject(), finding.InvalidFBC, "%s belongs to package %q, which has no %s", known[0], name, fbc.SchemaPackage)
	}
	for _, blob := range known {
		if blob.Package != name {
			c.AddAbout(blob.subject(), finding.InvalidFBC, "%s belongs to package %q, and an archive holds only one, which is %q", blob, blob.Package, name)
		} else if first, repeated := seen[blob.Head]; repeated && blob.Name != "" && blob.Schema != fbc.SchemaDeprecations {
			c.AddAbout(blob.subject(), finding.InvalidFBC, "%s is also in %s; keep one", blob, first.file)
		}
		seen[blob.Head] = blob
	}
}

// decodeBlob reports a key that has no meaning, since it is often a misspelled one that has.
func (c *compiler) decodeBlob(blob fbcBlob, into any) (ok bool) {
	unknownKey, err := fbc.DecodeAll(blob.read(), into)
	if err != nil {
		c.AddAbout(blob.subject(), finding.InvalidFBC, "%s: %v", blob, err)
	} else if unknownKey != "" {
		c.AddAbout(blob.subject(), finding.UnknownField, "%s has the key %s, which opm and OLM ignore", blob, unknownKey)
	}
	return err == nil
}

// addBlobs adds JSON that passes through to the outputs.
func (c *compiler) addBlobs(value any) *artifact.Blobs {
	content := c.encode(value)
	return &artifact.Blobs{Piece: c.draft.Add(content), Digest: fmt.Sprintf("%x", content.Sum)}
}

// digestBesideGraph leaves out the entries, of which a package's digest covers those that are served.
// Otherwise a release that a rule keeps out would still change the derived catalog.
func (c *compiler) digestBesideGraph(authored fbc.Authored) string {
	authored.Channels = slices.DeleteFunc(slices.Clone(authored.Channels), func(channel fbc.Channel) bool { return len(channel.Properties) == 0 })
	for i := range authored.Channels {
		authored.Channels[i].Entries = nil
	}
	return fmt.Sprintf("%x", c.encode(authored).Sum)
}

func (c *compiler) encode(value any) artifact.Content {
	encoded, err := manifest.Encode(value)
	if err != nil {
		c.Add(finding.InternalError, "%v", err)
	}
	return artifact.NewContent(encoded)
}

// checkFBCMessages refuses a package of which OLM could not read some reply.
func (c *compiler) checkFBCMessages(pkg artifact.Package, top fbcBlob) {
	notices, packageReply := map[string]int{}, 0
	for _, deprecation := range pkg.Deprecations {
		notices[deprecation.Bundle] += len(deprecation.Message)
	}
	bundles := map[string]artifact.Bundle{}
	for _, bundle := range c.draft.Bundles {
		bundles[bundle.Name] = bundle
	}
	for _, channel := range pkg.Channels {
		packageReply += len(channel.Name) + maxNameLength
		for _, entry := range channel.Entries {
			bundle := bundles[entry.Name]
			size := bundle.SentSize(pkg.Name, channel.Name, entry.Edges, bundle.Image == "") + len(entry.SkipRange) + notices[entry.Name]
			if size+artifact.JoinAllowance > artifact.MaxMessage {
				c.AddAbout(finding.Subject{Bundle: bundle.Name, Version: bundle.Version, File: top.file}, finding.BundleTooLarge,
					"%s: bundle %s takes more than 4 MiB, and OLM reads no gRPC message past that", top.file, entry.Name)
			}
		}
	}
	if packageReply+notices[""]+artifact.JoinAllowance > artifact.MaxMessage {
		c.AddAbout(top.subject(), finding.InvalidFBC, "%s: its channels and deprecations take more than 4 MiB, and OLM reads no gRPC message past that", top)
	}
}
