package filebased

import (
	"errors"
	"fmt"
	"slices"

	"catalogsync/internal/redact"
)

// checkRendered fails if the files hold a template and no package. A template only names bundle images, which opm must pull to render it.
func checkRendered(files []file) error {
	hasPackage := slices.ContainsFunc(files, func(f file) bool {
		return slices.ContainsFunc(f.Content.Blobs, func(b blob) bool { return b.KnownSchema })
	})
	i := slices.IndexFunc(files, func(f file) bool { return f.role() == template })
	if hasPackage || i < 0 {
		return nil
	}
	return errors.New(redact.Line(aboutTemplate(files[i]) + ", and follow what that writes"))
}

func aboutTemplate(f file) string {
	command := fmt.Sprintf("opm alpha render-template %s %s > catalog.json", f.Content.Blobs[0].TemplateType, f.Path)
	return fmt.Sprintf("%s is a catalog template, and not a catalog; render it with `%s`", f.Path, command)
}
