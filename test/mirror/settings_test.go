package mirror

import (
	"fmt"
	"strings"
	"testing"

	"github.com/operator-framework/operator-registry/alpha/property"

	"catalogsync/internal/archive"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
)

func TestImagesInVariablesArgumentsAndManifestsAreListedOrWarnedOf(t *testing.T) {
	t.Parallel()
	const container = `                initContainers:
                  - name: setup
                    image: r.example.com/setup:1
                    args: [--agent-image=r.example.com/agent:1, "--listen=0.0.0.0:8443", "--from=https://r.example.com/a:b"]
                    env:
                      - {name: RELATED_IMAGE_web_terminal, value: "r.example.com/terminal%s"}
                      - {name: RELATED_IMAGE_CACHE, value: "memcached:1.5"}
                      - {name: RELATED_IMAGE_UNSET, value: ""}
                      - {name: SERVERS, value: "1.0=r.example.com/server:1.0\n2.0=r.example.com/server:2.0"}
                      - {name: BACKUP_IMAGE, value: team/backup}
                      - {name: IMAGE_PULL_POLICY, value: Always}
                      - {name: PEER, value: "db.example.com:5432"}
`
	const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings},
data: {config: "one:\n  r.example.com/plugin:1\ntwo: r.example.com/agent:1\n"}}`
	files := bundleFiles()
	for i, file := range files {
		if strings.HasSuffix(file.Path, "csv.yaml") {
			files[i].Data = fmt.Appendf(file.Data, container, digest("1"))
		}
	}
	files = append(files, archive.File{Path: "manifests/settings.yaml", Data: []byte(settings)})
	output := images(t, 0, synced(t, configOf(directorySource(t, files))))
	expectLines(t, "the list", output.Stdout, "docker.io/library/memcached:1.5", "r.example.com/agent:1", "r.example.com/server:1.0",
		"r.example.com/server:2.0", "r.example.com/setup:1", "r.example.com/terminal"+digest("1"), "registry.example.com/samples/db:v1.0.0")
	h.Equal(t, "the warnings", warnings(output, "possible-image"), []string{
		`"r.example.com/plugin:1", in a manifest of db, may name an image, and is not listed`,
		`"team/backup", in the variable BACKUP_IMAGE of db, may name an image, and is not listed`,
	})
}

func TestAnImageInAnExampleDoesNotPassForTheOperators(t *testing.T) {
	t.Parallel()
	const metadata = `{"annotations":{"alm-examples":"[{\"spec\":{\"image\":\"r.example.com/sample:1\"}}]"}}`
	db := operator("db", "r.example.com/db-bundle:1")
	db.Bundles[0].Properties = append(db.Bundles[0].Properties, fbctest.Property(property.TypeCSVMetadata, metadata))
	output := images(t, 0, synced(t, configOf(folderSource(t, db))))
	h.Contains(t, strings.Join(warnings(output, "possible-image"), "\n"), `"r.example.com/sample:1", in alm-examples of db`)
	h.Contains(t, strings.Join(warnings(output, "no-operator-image"), "\n"), "db.v1.0.0")
}
