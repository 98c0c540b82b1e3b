package publish

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"catalogsync/internal/archive"
	"catalogsync/internal/fbc"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
)

// tempFolder is where opm builds its cache when it is given no folder for one, and where index images keep a built one.
const tempFolder = "/tmp"

// findOPM returns the command that runs opm in an image. Not every image that has opm starts it: OpenShift's starts an older server.
func (b *baseImage) findOPM(ctx context.Context, client *ociclient.Client, base ociclient.Base) (string, error) {
	command := slices.Concat(base.Config.Config.Entrypoint, base.Config.Config.Cmd)
	if len(command) > 0 && path.Base(command[0]) == "opm" {
		return command[0], nil
	}
	limits := limit.Set{BlobSize: MaxBaseLayerSize, UnpackedSize: maxCatalogSize, Files: math.MaxInt}
	for _, layer := range slices.Backward(base.Layers) {
		blob, err := client.OpenBlob(ctx, b.repository, layer.Digest)
		if err != nil {
			return "", err
		}
		names, err := archive.Names(blob, limits)
		blob.Close()
		if err != nil {
			return "", fmt.Errorf("look for opm in layer %s: %w", layer.Digest, err)
		}
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix("/"+name, "/bin/opm") }); i >= 0 {
			return "/" + names[i], nil
		}
	}
	return "", errors.New("it has no opm, neither as its entrypoint nor in a bin folder; name an opm image")
}

// staleFolders returns where an image may have a catalog of its own, or a cache of one. None of them holds opm.
func staleFolders(config v1.Config, opm string) []string {
	const flag = "--cache-dir"
	named := []string{config.Labels[fbc.ConfigsLabel]}
	// A shell's command line is one argument that holds them all.
	words := strings.Fields(strings.Join(slices.Concat(config.Entrypoint, config.Cmd), " "))
	for i, word := range words {
		if folder, found := strings.CutPrefix(word, flag+"="); found {
			named = append(named, folder)
		} else if word == flag && i+1 < len(words) {
			named = append(named, words[i+1])
		}
	}
	folders := []string{configsFolder, tempFolder}
	for _, folder := range named {
		if folder == "" {
			continue
		} else if !path.IsAbs(folder) {
			folder = path.Join("/", config.WorkingDir, folder)
		}
		folder = path.Clean(folder)
		if folder != "/" && !isWithin(folder, configsFolder) && !isWithin(folder, tempFolder) && !isWithin(opm, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func isWithin(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// emptyingLayer hides all that lower layers have in some folders. Its markers lie inside the folders,
// since catalogd unpacks nothing that is outside the catalog's.
func emptyingLayer(folders []string) (ociclient.Layer, error) {
	blob, diffID, err := archive.PackWith(func(entries *tar.Writer) error {
		for _, folder := range folders {
			header := tar.Header{Typeflag: tar.TypeDir, Name: folder[1:] + "/", Mode: 0o755}
			if folder == tempFolder {
				header.Mode = 0o1777
			}
			marker := archive.File{Path: header.Name + ".wh..wh..opq"}
			if err := errors.Join(entries.WriteHeader(&header), archive.WriteFile(entries, marker)); err != nil {
				return err
			}
		}
		return nil
	})
	return ociclient.LayerOf(blob, diffID), err
}
