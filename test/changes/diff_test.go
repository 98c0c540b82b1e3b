package changes

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"catalogsync/internal/archive"
	"catalogsync/internal/diff"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

func TestDiffOfFoldersAndFiles(t *testing.T) {
	t.Parallel()
	db, web := fbctest.New("db", "1.0.0", "2.0.0", "3.0.0"), fbctest.New("web", "1.0.0")
	old := writeCatalog(t, t.TempDir(), db, web)
	asYAML := filepath.Join(h.WriteFiles(t, t.TempDir(), []archive.File{fbctest.YAML("all.yaml", append(web.Blobs(), db.Blobs()...)...)}), "all.yaml")
	equal(t, "the same catalog in another form", h.Run(t, 0, "diff", old, asYAML, "--exit-code").Stdout, "No changes.\n")

	db = fbctest.New("db", "2.0.0", "3.0.0").Deprecate(fbctest.SchemaChannel, "stable", "use \x1b[31mfast")
	db.Bundles[0].Image += "-again"
	db.Channels, db.DefaultChannel = append(db.Channels, fbctest.Channel{Name: "fast", Entries: []fbctest.Entry{{Name: "db.v3.0.0", SkipRange: "<3.0.0"}}}), "fast"
	changed := writeCatalog(t, t.TempDir(), db, fbctest.New("mail", "1.0.0"))
	out := h.Run(t, 0, "diff", old, changed).Stdout
	h.Contains(t, out, "Risks:\n  ! in channel stable of db, a cluster that runs db.v1.0.0 loses its way to the head db.v3.0.0, under OLM v0 and OLM v1; "+
		`if the upgrade is safe, give a derived catalog the rule {package: "db", inChannels: ["stable"], upgrades: [{from: "1.0.0", to: "2.0.0"}]} [stranded]`+
		"\n  ! package web goes",
		"- bundle db.v1.0.0", "~ bundle db.v2.0.0 is rebuilt. Image: ", "~ default channel stable → fast", "+ channel fast, with head db.v3.0.0",
		"+ edge in fast: <3.0.0 → db.v3.0.0 (skipRange)", "+ deprecation of channel stable: use", "+ package mail 1.0.0", "- package web 1.0.0")
	lacks(t, out, "\x1b")
	report := decode[diff.Report](t, h.Run(t, 1, "diff", old, changed, "--exit-code", "-o", "json").Stdout)
	equal(t, "what is stranded", report.Risks[0].Installed, []string{"db.v1.0.0"})

	extra := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0", "3.0.0"), web)
	h.WriteFile(t, filepath.Join(extra, "note.json"), `{"schema": "example.note"}`)
	h.Contains(t, h.Run(t, 1, "diff", old, extra, "--exit-code").Stdout, "blobs that belong to no package")

	h.Contains(t, h.Run(t, 1, "diff", old, filepath.Join(old, "absent")).Stderr, "new: ", "no such file")
	h.Contains(t, h.Run(t, 2, "diff", "absent", old, "--exit-code").Stderr, "old: absent is no file or folder, and no image")
}

func TestDiffCallsNoFailureARemoval(t *testing.T) {
	t.Parallel()
	db, web := fbctest.New("db", "1.0.0"), fbctest.New("web", "1.0.0", "2.0.0")
	old, invalid := writeCatalog(t, t.TempDir(), db, web, fbctest.New("mail", "1.0.0")), fbctest.New("web", "1.0.0", "2.0.0")
	invalid.DefaultChannel = "absent"
	out := h.Run(t, 1, "diff", old, writeCatalog(t, t.TempDir(), db, invalid))
	h.Contains(t, out.Stdout, "Not compared:\n  ? new: web", "- package mail")
	h.Contains(t, out.Stderr, "incomplete")
	lacks(t, out.Stdout, "package web goes", "- package web")

	unparsed := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0", "2.0.0"), fbctest.New("mail", "1.0.0"))
	h.WriteFile(t, filepath.Join(unparsed, "rest.json"), `{"schema": "olm.pack`)
	out = h.Run(t, 2, "diff", old, unparsed, "--exit-code")
	h.Contains(t, out.Stdout, "rest.json", "new: web: what it lacks", "+ bundle db.v2.0.0")
	lacks(t, out.Stdout, "- package", "Risks")
	lacks(t, h.Run(t, 1, "diff", unparsed, old).Stdout, "+ package")
}

func TestDiffOfImages(t *testing.T) {
	t.Parallel()
	plain, private := ocitest.New(t), ocitest.Start(t, httptest.NewTLSServer)
	for _, r := range []*ocitest.Registry{plain, private} {
		r.Push("index:v1", fbctest.ImageOf(t, fbctest.New("db", "1.0.0")))
		r.Push("index:v2", fbctest.ImageOf(t, fbctest.New("db", "1.0.0", "2.0.0")))
	}
	folder := writeCatalog(t, t.TempDir(), fbctest.New("db", "1.0.0"))
	h.Run(t, 0, "diff", folder, "docker://"+plain.Host+"/index:v1", "--insecure", "--exit-code")
	lacks(t, h.Run(t, 2, "diff", folder, plain.Host+"/index:absent", "--insecure", "--exit-code").Stdout, "db")

	private.SetFault(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if _, password, _ := request.BasicAuth(); password == "sesame" {
			next.ServeHTTP(w, request)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="registry"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	ca := h.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Server.Certificate().Raw})))
	login := h.WriteFile(t, filepath.Join(t.TempDir(), "login"), `{"auths": {"`+private.Host+`": {"username": "ann", "password": "sesame"}}}`)
	images := []string{"diff", private.Host + "/index:v1", private.Host + "/index:v2"}
	h.Contains(t, h.Run(t, 1, images...).Stderr, "certificate")
	h.Run(t, 1, append(images, "--ca-file", ca)...)
	h.Contains(t, h.Run(t, 0, append(images, "--ca-file", ca, "--token-file", login)...).Stdout, "+ bundle db.v2.0.0")
}
