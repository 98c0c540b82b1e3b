package mirror

import (
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

func tagOf(digit string) string { return ":digest-" + strings.Repeat(digit, 64) }

func TestDestinationsFollowTheRewritesAndThenThePrefix(t *testing.T) {
	t.Parallel()
	source := folderSource(t,
		operator("db", "r.example.com/team/db"+digest("1"), "r.example.com/team/db:v2"+digest("2"), "r.example.com/tool:1.0", "nginx"),
		operator("mail", "Other.example.com:5000/mail"+digest("3"), "m.example.com/r/present"+digest("4")))
	config := synced(t, configOf(source, "r.example.com", "m.example.com/r", "r.example.com/team", "team.example.com"))

	mapping := images(t, 0, config, "-o", "mapping", "--to", "m.example.com/")
	expectLines(t, "the mapping", mapping.Stdout,
		"Other.example.com:5000/mail"+digest("3")+"=m.example.com/other.example.com-5000/mail"+tagOf("3"),
		"docker.io/library/nginx:latest=m.example.com/docker.io/library/nginx:latest",
		"r.example.com/team/db"+digest("1")+"=team.example.com/db"+tagOf("1"),
		"r.example.com/team/db"+digest("2")+"=team.example.com/db"+tagOf("2"),
		"r.example.com/tool:1.0=m.example.com/r/tool:1.0")
	h.Equal(t, "what is outside the prefix", warnings(mapping, "outside-prefix"),
		[]string{"`rewriteImages` comes before --to, so these destinations are not under m.example.com/: team.example.com/db"})
	h.Equal(t, "what is served from elsewhere", warnings(mapping, "not-rewritten"),
		[]string{"no entry of `rewriteImages` matches the bundle images in Other.example.com:5000/mail, so the catalog sends OLM there, and not to the mirror"})

	h.Equal(t, "the ImageDigestMirrorSet", images(t, 0, config, "-o", "idms", "--to", "m.example.com").Stdout, `apiVersion: config.openshift.io/v1
kind: ImageDigestMirrorSet
metadata:
  name: catalogsync-prod
spec:
  imageDigestMirrors:
    - source: Other.example.com:5000/mail
      mirrors:
        - m.example.com/other.example.com-5000/mail
    - source: r.example.com/team/db
      mirrors:
        - team.example.com/db
`)
	h.Equal(t, "what is served", servedImages(h.StartDaemonAt(t, config), "prod"),
		map[string]string{"db": "team.example.com/db" + digest("1"), "mail": "Other.example.com:5000/mail" + digest("3")})
}

func TestARewrittenBundleImageNeedsNoDigest(t *testing.T) {
	t.Parallel()
	source := folderSource(t, operator("db", "r.example.com/db:1", "r.example.com/operand:1"))
	output := images(t, 0, synced(t, configOf(source, "r.example.com", "m.example.com")), "-o", "idms")
	expectLines(t, "the warnings", output.Stderr, "warning by-tag: r.example.com/operand:1, of db, is named by tag, which a digest mirror does not cover; nodes need a tag mirror too, such as an ImageTagMirrorSet")
	h.Contains(t, output.Stdout, "imageDigestMirrors: []\n")
}

func TestOneImageNeverOverwritesAnother(t *testing.T) {
	t.Parallel()
	merged := []string{"a.example.com", "m.example.com", "b.example.com", "m.example.com"}
	for _, other := range []string{"b.example.com/db:1", "m.example.com/db:1"} {
		config := synced(t, configOf(folderSource(t, operator("db", "a.example.com/db:1"), operator("other", other)), merged...))
		for _, format := range []string{"mapping", "skopeo"} {
			output := images(t, 1, config, "-o", format)
			h.Contains(t, output.Stderr, "would overwrite another", "a.example.com/db:1", other, "would both be m.example.com/db:1")
			h.Equal(t, format, output.Stdout, "")
		}
		h.Equal(t, "the warnings beside the list", len(warnings(images(t, 0, config), "collision")), 1)
	}

	// Digests keep images apart, and oc refuses a destination that comes twice.
	source := folderSource(t, operator("db", "a.example.com/db"+digest("1"), "b.example.com/db"+digest("1"), "b.example.com/db"+digest("2")))
	config := synced(t, configOf(source, merged...))
	expectLines(t, "the mapping", images(t, 0, config, "-o", "mapping").Stdout,
		"a.example.com/db"+digest("1")+"=m.example.com/db"+tagOf("1"), "b.example.com/db"+digest("2")+"=m.example.com/db"+tagOf("2"))
	h.Contains(t, images(t, 0, config, "-o", "idms").Stdout, "source: a.example.com/db\n", "source: b.example.com/db\n")
}

func TestADestinationThatCannotBeWrittenFails(t *testing.T) {
	t.Parallel()
	config := synced(t, configOf(folderSource(t, operator("db", "r.example.com/"+strings.Repeat("a", 200)+digest("1")))))
	h.Contains(t, images(t, 1, config, "-o", "idms", "--to", "[::1]:5000").Stderr, "cannot hold an IPv6 address")
	h.Contains(t, images(t, 1, config, "-o", "mapping", "--to", "m.example.com/"+strings.Repeat("b", 100)).Stderr, "must not be more than 255 characters")
}

func TestTheSkopeoFileSaysWhenNoCommandFitsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		want   []string
	}{
		"the rewrite is neither layout": {
			configOf(folderSource(t, operator("db", "r.example.com/a/db:1", "r.example.com/b/tool:1")), "r.example.com", "m.example.com/r"),
			[]string{"with --scoped, r.example.com/a/db cannot become m.example.com/r/a/db", "r.example.com/b/tool would become m.example.com/r/a/tool, and not m.example.com/r/b/tool"},
		},
		"a port and a shared last segment": {
			configOf(folderSource(t, operator("db", "r.example.com:5000/a/db:1", "r.example.com:5000/b/db:1"))),
			[]string{"which is not a valid name", "r.example.com:5000/a/db:1 and r.example.com:5000/b/db:1 would both be"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			output := images(t, 0, synced(t, c.config), "-o", "skopeo")
			said := warnings(output, "skopeo-layout")
			h.Equal(t, "the number of warnings", len(said), 1)
			h.Contains(t, said[0], c.want...)
			h.Contains(t, output.Stdout, "# "+said[0]+"\n")
		})
	}
}

func TestTheSkopeoFileKeepsTLSAndQuotesTags(t *testing.T) {
	t.Parallel()
	source := folderSource(t, operator("db", "r.example.com/team/db"+digest("1"), "nginx:1.10", "r.example.com/team/db:true"))
	h.Equal(t, "the file", images(t, 0, synced(t, configOf(source)), "-o", "skopeo").Stdout, `# skopeo sync --all --preserve-digests --scoped --src yaml --dest docker FILE MIRROR
docker.io:
  images:
    library/nginx:
      - "1.10"
r.example.com:
  images:
    team/db:
      - "true"
      - `+digest("1")[1:]+"\n")
}
