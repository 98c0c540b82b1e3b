package observe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	grafana "github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"

	"catalogsync/test/harness"
)

// unlessEmpty is needed because the SDK reports success as an empty list of errors.
func unlessEmpty(err error) error {
	if list, isList := errors.AsType[cog.BuildErrors](err); isList && len(list) == 0 {
		return nil
	}
	return err
}

// classicDashboard is the form that every release of Grafana imports.
type classicDashboard = grafana.Dashboard //nolint:staticcheck // Its successor is for the newest releases only.

func checkAgainstGrafanasSchema(data []byte) error {
	runtime := cog.NewRuntime()
	runtime.RegisterDataqueryVariant(prometheus.VariantConfig())
	for _, kind := range []variants.PanelcfgConfig{stat.VariantConfig(), table.VariantConfig(), timeseries.VariantConfig()} {
		runtime.RegisterPanelcfgVariant(kind)
	}
	var board classicDashboard
	if err := json.Unmarshal(data, &board); err != nil {
		return err
	}
	faults := errors.Join(unlessEmpty(new(classicDashboard).UnmarshalJSONStrict(data)), unlessEmpty(board.Validate()))
	for _, each := range board.Panels {
		if each.Panel == nil {
			continue
		}
		// The options of any other kind of panel would pass unread.
		if _, isKnown := runtime.ConfigForPanelcfgVariant(each.Panel.Type); !isKnown {
			faults = errors.Join(faults, fmt.Errorf("the schema of panels of type %q is not registered", each.Panel.Type))
		}
		for _, part := range []any{each.Panel.Options, each.Panel.FieldConfig.Defaults.Custom} {
			if typed, hasRules := part.(interface{ Validate() error }); hasRules {
				faults = errors.Join(faults, unlessEmpty(typed.Validate()))
			}
		}
	}
	// The strict reading of a panel passes over its fieldConfig.
	var raw struct {
		Panels []struct{ FieldConfig json.RawMessage }
	}
	faults = errors.Join(faults, json.Unmarshal(data, &raw))
	for _, each := range raw.Panels {
		faults = errors.Join(faults, unlessEmpty(new(grafana.FieldConfigSource).UnmarshalJSONStrict(each.FieldConfig)))
	}
	return faults
}

func TestDashboardPassesGrafanasSchema(t *testing.T) {
	shipped := readProjectFile(t, dashboardFile)
	harness.Check(t, checkAgainstGrafanasSchema(shipped))
	for right, wrong := range map[string]string{
		`"graphTooltip"`: `"graphToolTip"`, `"legendFormat"`: `"legend"`, `"colorMode"`: `"colourMode"`, `"drawStyle"`: `"style"`,
		`"noValue"`: `"none"`, `"showHeader"`: `"header"`, `"w": 12`: `"w": 25`, `"type": "table"`: `"type": "tabel"`,
	} {
		if checkAgainstGrafanasSchema(bytes.Replace(shipped, []byte(right), []byte(wrong), 1)) == nil {
			t.Errorf("the schema lets %s pass in place of %s", wrong, right)
		}
	}
}
