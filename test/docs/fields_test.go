package docs

import (
	"reflect"
	"strings"
	"testing"

	"catalogsync/internal/app"
	"catalogsync/internal/diff"
	"catalogsync/internal/history"
	"catalogsync/internal/output/copier"
	"catalogsync/internal/output/mirror"
	"catalogsync/internal/report/explain"
	"catalogsync/internal/report/installs"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/plan"
	"catalogsync/internal/report/upgrade"
	"catalogsync/internal/status"
)

func TestTheReferenceNamesEveryFieldOfTheReports(t *testing.T) {
	var reference string
	for _, name := range []string{"api", "reports", "findings", "bundles"} {
		reference += read(t, "docs/reference/"+name+".md")
	}
	for _, report := range []any{
		status.Status{}, explain.Answer{}, pending.Report{}, upgrade.Review{}, diff.Report{}, app.SyncReport{},
		history.Revision{}, mirror.Report{}, copier.PruneReport{}, status.Graphs{}, status.Declared{}, installs.Report{}, plan.Impact{},
	} {
		for _, field := range jsonFields(reflect.TypeOf(report)) {
			if !strings.Contains(reference, code(field)) {
				t.Errorf("the reference lacks the field %s of %T", field, report)
			}
		}
	}
}

// jsonFields leaves out the fields of Kubernetes' and OLM's types, which those projects document.
func jsonFields(value reflect.Type) (names []string) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return jsonFields(value.Elem())
	case reflect.Struct:
		if !strings.HasPrefix(value.PkgPath(), "catalogsync/") {
			return nil
		}
		for field := range value.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "-" || (name == "" && !field.Anonymous) {
				continue
			}
			if name != "" {
				names = append(names, name)
			}
			names = append(names, jsonFields(field.Type)...)
		}
	default:
	}
	return names
}
