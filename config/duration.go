package config

import (
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// ParseDuration takes what Go does, such as 1.5h, and what Prometheus does, such as 7d or 1w2d.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !strings.ContainsAny(text, "dw") {
		return time.ParseDuration(text)
	}
	duration, err := model.ParseDuration(text)
	return time.Duration(duration), err
}

// FormatDuration writes a duration as a config would, such as 1w or 1d12h.
func FormatDuration(duration time.Duration) string { return model.Duration(duration).String() }
