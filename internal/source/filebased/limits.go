package filebased

import (
	"fmt"

	"catalogsync/internal/limit"
)

func tooLarge(limits limit.Set) error {
	return fmt.Errorf("the size of the catalog %w", limit.Exceeded("catalogSize", limits.CatalogSize))
}

func tooManyBlobs(limits limit.Set) error {
	return fmt.Errorf("the number of blobs %w", limit.Exceeded("catalogFiles", limits.CatalogFiles))
}

func tooManyFiles(limits limit.Set) error {
	return fmt.Errorf("the number of files %w", limit.Exceeded("catalogFiles", limits.CatalogFiles))
}

// checkTotals holds a whole catalog against the limits, of which a poll may have read only a part.
func checkTotals(files []file, limits limit.Set) error {
	count, size := 0, limit.Bytes(0)
	for _, f := range files {
		for _, b := range f.Content.Blobs {
			count, size = count+1, size+limit.Bytes(b.Size)
		}
	}
	if count > limits.CatalogFiles {
		return tooManyBlobs(limits)
	} else if size > limits.CatalogSize {
		return tooLarge(limits)
	}
	return nil
}
