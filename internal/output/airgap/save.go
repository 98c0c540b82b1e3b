package airgap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"catalogsync/config"
	"catalogsync/internal/limit"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/output/publish"
	"catalogsync/internal/registries"
	"catalogsync/internal/source/credentials"
	"catalogsync/internal/transfer"
	"catalogsync/internal/transfer/layout"
)

// markFile shows that a folder's blobs are ours to remove.
const (
	markFile = "catalogsync.txt"
	markText = "This folder holds a catalog of operators and its images, as an OCI image layout.\n" +
		"Push it to a registry with: catalogsync load --dir DIR --to PREFIX\n"
)

// SaveOptions says what to save, and where.
type SaveOptions struct {
	Catalog, Dir string
	// Config says how to reach the images.
	Config *config.Config
	// Since, if set, has what to leave out.
	Since *Receipt
	// FileSize, unless it is zero, bounds each file.
	FileSize limit.Bytes
	// BaseImage, if set, takes the place of the catalog's `publish.baseImage`.
	BaseImage string
	Progress  Progress
}

// Saved is the result of Save. Its counts leave out the catalog's own image.
type Saved struct {
	Catalog string `json:"catalog"`
	Dir     string `json:"dir"`
	// Images counts those that the catalog needs, and InBase those of them that the receipt has.
	Images int `json:"images"`
	InBase int `json:"inBase"`
	// Written is how many bytes of layers this run has written.
	Written int64 `json:"writtenBytes"`
	// Runnable is set if the catalog's image has opm, which a CatalogSource needs.
	Runnable bool             `json:"runnable"`
	Warnings []mirror.Warning `json:"warnings"`
}

// Save writes a catalog and its images to a folder. Until it has them all, the folder stays
// what it was, apart from further blobs, which the next try does not fetch again.
func Save(ctx context.Context, cargo *Cargo, options SaveOptions) (*Saved, error) {
	folder, err := claimFolder(options)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	cfg, baseImage := withOwnPlaces(options)
	s := &saver{SaveOptions: options, cargo: cargo, folder: folder, round: registries.NewRound(cfg, credentials.Reader{})}
	defer s.round.Close()
	s.noteBase()
	saved := &contents{Format: format, Catalog: options.Catalog, Digest: cargo.Digest, SavedAt: time.Now().UTC(), Runnable: baseImage != ""}
	own, err := s.buildCatalog(ctx, baseImage)
	if err != nil {
		return nil, err
	}
	if saved.Images, err = s.copyImages(ctx, append(cargo.Images, own)); err != nil {
		return nil, err
	}
	if err := s.commit(saved); err != nil {
		return nil, err
	}
	result := &Saved{
		Catalog: options.Catalog, Dir: options.Dir, Images: len(saved.Images) - 1, Written: s.copier.Sent(), Runnable: saved.Runnable,
		Warnings: append([]mirror.Warning{}, cargo.Warnings...),
	}
	for _, image := range saved.Images {
		if image.InBase {
			result.InBase++
		}
	}
	return result, nil
}

// claimFolder refuses a folder with images that a save would remove, unless they are an earlier save of the same catalog.
func claimFolder(options SaveOptions) (*layout.Layout, error) {
	folder, err := layout.Create(options.Dir)
	if err != nil {
		return nil, err
	}
	folder.FileSize = options.FileSize
	earlier, _ := readContents(folder) // One that is damaged or unfinished is written anew.
	switch {
	case earlier != nil && earlier.Catalog != options.Catalog:
		err = fmt.Errorf("%s holds the catalog %s; give each catalog a folder of its own", options.Dir, earlier.Catalog)
	case earlier == nil && !folder.Exists(markFile) && slices.ContainsFunc([]string{layout.IndexFile, "blobs", "oci-layout"}, folder.Exists):
		err = fmt.Errorf("%s holds files that `save` did not write, and would replace; name another folder", options.Dir)
	default:
		err = folder.WriteFile(markFile, []byte(markText))
	}
	if err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}

type saver struct {
	SaveOptions
	cargo  *Cargo
	folder *layout.Layout
	round  *registries.Round
	copier transfer.Copier
	// baseLayers are the places of the base image.
	baseLayers transfer.Places
	// held has the receipt's images by their names, and heldBlobs has one of them for each blob.
	held      map[mirror.Reference]transfer.Copy
	heldBlobs map[string]mirror.Reference
}

func (s *saver) noteBase() {
	s.held, s.heldBlobs = map[mirror.Reference]transfer.Copy{}, map[string]mirror.Reference{}
	if s.Since == nil {
		return
	}
	for _, image := range s.Since.Images {
		s.held[image.Source] = image.Copy
		for _, digest := range image.Copy.Blobs {
			s.heldBlobs[digest] = image.Source
		}
	}
}

// buildCatalog adds the catalog's image to those that are built.
func (s *saver) buildCatalog(ctx context.Context, baseImage string) (own cargoImage, err error) {
	var base *publish.Base
	if baseImage != "" {
		err = s.round.Read(ctx, "", baseImage, func(place registries.Place) (err error) {
			base, err = publish.ReadBase(ctx, place.Client, place.Repository, place.Reference)
			return err
		})
		if err != nil {
			return own, fmt.Errorf("read the base image %s: %w", baseImage, err)
		}
		s.baseLayers = transfer.FromRegistries(s.round, "", baseImage)
	}
	image, err := publish.CatalogImage(s.cargo.files, s.cargo.Labels, base)
	if err != nil {
		return own, err
	}
	s.cargo.files = nil
	maps.Copy(s.cargo.built, image.Content())
	own.Source, err = mirror.ParseReference(builtHost + "/" + catalogPath(s.Catalog) + "@" + image.Digest())
	return own, err
}

// copyImages takes the catalog's own image last.
func (s *saver) copyImages(ctx context.Context, images []cargoImage) ([]savedImage, error) {
	saved := make([]savedImage, len(images))
	var jobs []transfer.Job
	var copied []*savedImage
	for i, image := range images {
		held, isHeld := s.held[image.Source]
		saved[i] = savedImage{Image: image.Image, Copy: held, NeededBy: image.NeededBy, InBase: isHeld && i < len(images)-1}
		saved[i].Destination = mirror.Reference{}
		// A tag may have moved since.
		if !saved[i].InBase || image.Source.Tag() != "" {
			to := update{s.folder.Repository(folderName(image.Source)), s.heldBlobs}
			jobs = append(jobs, transfer.Job{Image: image.Source.String(), From: s.placesOf(image), To: to, Tag: image.Source.Tag()})
			copied = append(copied, &saved[i])
		}
	}
	records, err := copyAll(ctx, &s.copier, jobs, "saving", s.Progress)
	if err != nil {
		return nil, fmt.Errorf("the catalog was not written, since %w", err)
	}
	for i, image := range copied {
		image.InBase = image.InBase && maps.Equal(image.Copy.Tags(), records[i].Tags())
		image.Copy = records[i]
	}
	return saved, nil
}

// placesOf starts with the mirror that the catalog is served from, which has what is served even if its source no longer does.
func (s *saver) placesOf(image cargoImage) transfer.Places {
	if _, isBuilt := builtPath(image.Source); isBuilt {
		return transfer.Only(transfer.Built{Content: s.cargo.built, Base: s.baseLayers})
	}
	atSource := transfer.FromRegistries(s.round, image.NamedBy, image.Source.String())
	if image.Destination.IsZero() || image.Destination == image.Source {
		return atSource
	}
	return func(ctx context.Context, read func(transfer.Source) error) error {
		if transfer.FromRegistries(s.round, "", image.Destination.String())(ctx, read) == nil {
			return nil
		}
		return atSource(ctx, read)
	}
}

// update is a repository that needs none of the blobs which the far side has.
type update struct {
	layout.Repository
	held map[string]mirror.Reference
}

func (u update) HasBlob(ctx context.Context, digest string) (bool, error) {
	if !u.held[digest].IsZero() {
		return true, nil
	}
	return u.Repository.HasBlob(ctx, digest)
}

func (s *saver) commit(saved *contents) error {
	names := map[string]string{catalogPath(s.Catalog) + ":" + catalogTag: saved.catalogImage().Copy.Digest}
	keep := map[string]bool{}
	saved.Base = map[string]mirror.Reference{}
	for _, image := range saved.Images {
		if image.InBase {
			continue
		}
		for tag, digest := range image.Copy.Tags() {
			names[folderName(image.Source)+":"+tag], keep[digest] = digest, true
		}
		for _, digest := range image.Copy.Blobs {
			if holder, isHeld := s.heldBlobs[digest]; isHeld {
				saved.Base[digest] = holder
			} else {
				keep[digest] = true
			}
		}
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	} else if len(data) > int(maxDescription) {
		return errors.New("the catalog has too many images for one folder")
	}
	digest, err := s.folder.WriteBlob(data)
	if err != nil {
		return err
	}
	keep[digest] = true
	return s.folder.Commit(names, map[string]string{contentsAnnotation: digest}, keep)
}
